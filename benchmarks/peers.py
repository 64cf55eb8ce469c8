"""The default learner beside hold-outs of LightGBM and CatBoost, on tables of 1,000 to 20,000 rows.

    python -m benchmarks.peers --data DIR [--splits 3] [--methods default lightgbm catboost]

It needs those two packages. Each peer trains on half the rows and gets a binomial bound from the
other half. All run on one thread, and times are CPU times. The default's ratios come from a
LightGBM fit made just before its own. Results are kept under --results; --fresh recomputes.
"""

from __future__ import annotations

import functools
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pacbayes
from benchmarks.cache import cached, resumable_parser
from benchmarks.tables import markdown
from pacbayes import bounds

DELTA = 0.05
PEERS = {"lightgbm": "LightGBM", "catboost": "CatBoost"}
TITLES = {"default": "Default"} | PEERS
TABLES = {  # the file, its label, the rows given to each method, and its columns of free text
    "adult, small": ("raw/adult", None, 1000, ()),
    "courses": ("mixed/courses", "subject", 1280, ("course",)),
    "tate": ("mixed/tate", "medium", 1300, ("title",)),
    "mnist-2vs3": ("mnist-2vs3", "label", 2000, ()),
    "waveform": ("waveform", "label", 2400, ()),
    "flchain": ("mixed/flchain", "death", 5900, ()),
    "mushroom": ("raw/mushroom", None, 6000, ()),
    "lending": ("mixed/lending", "Class", 7400, ()),
    "birds": ("mixed/birds", "effect", 14_000, ("remarks",)),
    "letter": ("letter", "label", 15_000, ()),
    "adult": ("raw/adult", None, 20_000, ()),
    "skin": ("skin", "label", 20_000, ()),
}
_MAX_TEST_ROWS = 5000
# With its default bag of words, CatBoost takes minutes on one of these tables.
_TEXT_FEATURES = ["BoW:top_tokens_count=100", "NaiveBayes"]


def make_peer(name: str, **columns):
    """LightGBM's defaults, or CatBoost's with 200 rounds, to which it adapts its rate."""
    if name == "lightgbm":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_jobs=1, verbose=-1)
    from catboost import CatBoostClassifier

    return CatBoostClassifier(200, thread_count=1, verbose=0, allow_writing_files=False, **columns)


def read_table(folder: Path, name: str, split: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows to give, and then the test rows, in a seeded random order."""
    file, label, n_rows, _ = TABLES[name]
    table = pd.read_csv(folder / f"{file}.csv.gz", keep_default_na=False, na_values=["", "?"])
    table = table.sample(frac=1, random_state=split, ignore_index=True)[: n_rows + _MAX_TEST_ROWS]
    if "date" in table:
        table["date"] = pd.to_datetime(table["date"], format="%m/%d/%Y %H:%M:%S").astype("int64")
    labels = table.pop(label or table.columns[-1])
    return table, pd.factorize(labels, sort=True)[0]


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def run(method: str, X: pd.DataFrame, y: np.ndarray, name: str, split: int) -> dict:
    """One method's bound, test error, and seconds to fit and to predict."""
    _, _, n_rows, free_text = TABLES[name]
    texts, n_train = X.select_dtypes(exclude="number").columns, n_rows // 2
    if method == "default":
        model = pacbayes.CertifiedClassifier(delta=DELTA, random_state=split, n_jobs=1)
        n_train = n_rows
    elif method == "lightgbm":  # it cannot read text
        model, X = make_peer(method), X.astype(dict.fromkeys(texts, "category"))
    else:
        categories = [column for column in texts if column not in free_text]
        reading = {"text_features": list(free_text), "feature_calcers": _TEXT_FEATURES}
        model = make_peer(method, cat_features=categories, **(reading if free_text else {}))
        X = X.fillna(dict.fromkeys(texts, "")).astype(dict.fromkeys(texts, object))
    _, fit_seconds = timed(model.fit, X[:n_train], y[:n_train])
    predictions = [timed(model.predict, X[n_rows:]) for _ in range(3)]
    if method == "default":
        bound = model.certificate_.bound
    else:
        wrong = model.predict(X[n_train:n_rows]).ravel() != y[n_train:n_rows]
        bound = bounds.binomial_upper(int(wrong.sum()), len(wrong), DELTA)
    return {
        "bound": bound,
        "error": np.mean(predictions[0][0].ravel() != y[n_rows:]),
        "fit": fit_seconds,
        "predict": min(seconds for _, seconds in predictions),
    }


def measure(method: str, folder: Path, name: str, split: int) -> dict:
    X, y = read_table(folder, name, split)
    reference = run("lightgbm", X, y, name, split)
    result = run(method, X, y, name, split)
    return result | {f"{work}_ratio": result[work] / reference[work] for work in ("fit", "predict")}


def report(results: pd.DataFrame) -> str:
    """Mean bounds and errors, and the default's median ratios to LightGBM's times."""
    methods = results["method"].unique()

    def row(title: str, size: str, own: pd.DataFrame) -> list[str]:
        means = own.groupby("method")[["bound", "error"]].mean().loc[methods]
        ratios = own.loc[own["method"] == methods[0], ["fit_ratio", "predict_ratio"]].median()
        figures = (f"{bound:.3f}, {error:.3f}" for bound, error in means.to_numpy())
        return [title, size, *figures, *(f"{ratio:.1f}" for ratio in ratios)]

    by_table = results.groupby("table", sort=False)
    rows = [row(name, f"{TABLES[name][2]:,}", own) for name, own in by_table]
    header = ["Bound, test error", "Rows", *map(TITLES.get, methods)]
    header += ["Fit ÷ LightGBM's", "Predict ÷ LightGBM's"]
    return markdown(header, [*rows, row("All", "", results)])


def main(arguments: list[str] | None = None) -> None:
    parser = resumable_parser(__doc__, "results/peers", splits=3)
    parser.add_argument("--methods", nargs="+", choices=TITLES, default=list(TITLES))
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    options = parser.parse_args(arguments)
    warnings.simplefilter("ignore", pacbayes.CertificateWarning)  # coarse rows recur
    X, y = read_table(options.data, "adult, small", 0)
    for method in dict.fromkeys(["lightgbm", *options.methods]):  # loads and compiles
        run(method, X, y, "adult, small", 0)
    records = []
    for name in options.tables:
        print(name, file=sys.stderr)
        for method in options.methods:
            for split in range(options.first_split, options.first_split + options.splits):
                path = options.results / method / f"{name}-{split}.json"
                if options.fresh:
                    path.unlink(missing_ok=True)
                result = cached(path, functools.partial(measure, method, options.data, name, split))
                records.append({"method": method, "table": name, **result})
    print(report(pd.DataFrame(records)))


if __name__ == "__main__":
    main()
