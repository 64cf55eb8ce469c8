"""From a LightGBM model to a certificate that an auditor re-checks without running the model.

    python examples/lightgbm_to_auditor.py [FOLDER]

The files go to FOLDER, or to a new temporary folder. Without LightGBM, scikit-learn's booster
stands in. The report needs the `plot` extra.
"""

import contextlib
import importlib.util
import shlex
import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier

from pacbayes.cli import main


def train_and_save(X, y):
    """Return a fitted model, and the name of the file that would be deployed."""
    if importlib.util.find_spec("lightgbm") is None:
        print("LightGBM is not installed, so the model is scikit-learn's booster.")
        model = HistGradientBoostingClassifier(max_iter=60, random_state=0).fit(X, y)
        joblib.dump(model, "model.joblib")
        return model, "model.joblib"
    import lightgbm

    print(f"The model is LightGBM {lightgbm.__version__}'s.")
    model = lightgbm.LGBMClassifier(n_estimators=60, random_state=0, verbose=-1).fit(X, y)
    model.booster_.save_model("model.txt")
    return model, "model.txt"


def status_of(command):
    """Run one line of a shell's, and return its exit status."""
    print(f"\n$ {command}", flush=True)
    return main(shlex.split(command)[1:], standalone_mode=False) or 0


def owner():
    """Train, predict rows that played no part in training, and certify. Return the model's file."""
    values, is_fraud = make_classification(
        16_000, n_informative=8, weights=[0.88], class_sep=1.5, flip_y=0.005, random_state=0
    )
    X, y = pd.DataFrame(values).add_prefix("x"), np.where(is_fraud, "fraud", "ok")
    model, model_file = train_and_save(X[:6000], y[:6000])

    # The auditor gets these three columns, and none of the features.
    region = np.where(X["x0"][6000:] > 0, "north", "south")
    table = pd.DataFrame({"truth": y[6000:], "region": region})
    table["score"] = model.predict_proba(X[6000:])[:, list(model.classes_).index("fraud")]
    table.to_csv("predictions.csv", index=False)

    # With scores and requirements, the threshold to deploy is chosen and certified together.
    if status_of(
        "pacbayes certify predictions.csv --target truth --score score --positive fraud "
        "--require 'recall>=0.85' --require 'precision>=0.6' --by region "
        f"--name 'Fraud model 3' --model-file {model_file} -o cert.json --report report.html"
    ):
        sys.exit("The model does not meet its requirements.")
    return model_file


def auditor(model_file):
    """Check what was handed over, and see that one changed label is caught."""
    honest = status_of(f"pacbayes verify cert.json predictions.csv --model-file {model_file}")
    rows = Path("predictions.csv").read_text(encoding="utf-8")
    Path("edited.csv").write_text(rows.replace("\nfraud,", "\nok,", 1), encoding="utf-8")
    edited = status_of("pacbayes verify cert.json edited.csv")
    print(f"\nThe exit status was {honest} for the honest file, and {edited} for the edited one.")
    if honest or not edited:
        sys.exit(1)


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else tempfile.mkdtemp(prefix="pacbayes-"))
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(folder):
        auditor(owner())
    print(f"Open {folder / 'report.html'} in a browser.")
