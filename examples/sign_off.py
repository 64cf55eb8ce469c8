"""From a table of loans to a threshold that a reviewer can check and sign.

    python examples/sign_off.py [FOLDER]

The files go to FOLDER, or to a new temporary folder. Needs the `plot` extra.
"""

import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import pacbayes
from pacbayes.cli import main
from pacbayes.report import read_certificate, write_report

# Agreed with the reviewer before anyone looks at the rows. Each must hold for both terms of loan.
REQUIREMENTS = ["recall >= 0.7", "precision >= 0.1"]


def made_up_loans(n_rows, seed):
    """Numbers, categories and missing values, with about one bad loan in fourteen."""
    rng = np.random.default_rng(seed)
    rate, inquiries = rng.gamma(8, 1.5, n_rows).round(2), rng.poisson(1, n_rows)
    used = rng.uniform(0, 100, n_rows).round(1)
    log_odds = -11 + 0.4 * rate + 0.6 * inquiries + 0.025 * used
    return pd.DataFrame(
        {
            "interest_rate": rate,
            "term": rng.choice(["36 months", "60 months"], n_rows, p=[0.6, 0.4]),
            "income": np.where(rng.random(n_rows) < 0.05, np.nan, rng.lognormal(11, 0.5, n_rows)),
            "inquiries": inquiries,
            "credit_used": used,
            "outcome": np.where(rng.logistic(size=n_rows) < log_odds, "bad", "good"),
        }
    )


def in_python(table):
    model_path, page = table.with_name("python.pbm"), table.with_name("python.html")

    # The modeller trains on some of the rows. The others choose the threshold and certify it.
    X = pd.read_csv(table)
    y = X.pop("outcome")
    model = pacbayes.CertifiedClassifier(require=REQUIREMENTS, positive="bad", random_state=0).fit(
        X, y, by="term"
    )
    print(model.certificate_)
    pacbayes.save(model, model_path)
    write_report(model.certificate_, page, data_name=table.name)

    # The reviewer gets the three files, and checks the page's own certificate.
    certificate, received = read_certificate(page), pacbayes.load(model_path)
    verification = pacbayes.verify(certificate, X, y, model=received)
    print(f"\n{verification}")
    if not (verification.ok and certificate.passed):
        sys.exit("There is nothing to sign.")

    # The threshold is part of the model, so `predict` is what was signed.
    flagged = received.predict(made_up_loans(1000, seed=1).drop(columns="outcome")) == "bad"
    print(f"\nThe threshold {received.threshold_:.3f} flags {flagged.mean():.1%} of new loans.")
    print(f"Open {page} in a browser, to print and sign it.")


def run(*arguments):
    """Run a command as a shell would. An unmet requirement or a failed check stops the script."""
    words = [str(argument) for argument in arguments]
    print(f"\n$ pacbayes {shlex.join(words)}", flush=True)
    if status := main(words, standalone_mode=False):
        sys.exit(status)


def on_the_command_line(table):
    model_path, page = table.with_name("loans.pbm"), table.with_name("loans.html")
    terms = ["--target", "outcome", "--positive", "bad", "--by", "term", "--name", "Loan risk 1"]
    terms += [f"--require={requirement}" for requirement in REQUIREMENTS]
    run("fit", table, *terms, "-o", model_path, "--report", page)
    run("verify", page, table, "--model", model_path, "--refit")


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else tempfile.mkdtemp(prefix="pacbayes-"))
    folder.mkdir(parents=True, exist_ok=True)
    made_up_loans(10_000, seed=0).to_csv(folder / "loans.csv", index=False)
    in_python(folder / "loans.csv")
    on_the_command_line(folder / "loans.csv")
