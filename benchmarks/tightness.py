"""Each method's guarantee and test error on the 19 tasks of 2009, beside SVMs and boosting.

    python -m benchmarks.tightness --data DIR [--splits 5] [--methods holdout pbgd2 ...]

All methods run with their defaults, at δ = 0.05, on the same splits. Pixels are divided by 255.
Each result is kept under --results, so a run resumes; --fresh recomputes the methods named.
The methods lightgbm and catboost need those packages, and run only if named.
"""

from __future__ import annotations

import argparse
import dataclasses
import functools
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import pacbayes
from benchmarks.cache import cached, resumable_parser
from benchmarks.peers import PEERS, make_peer
from benchmarks.tables import markdown
from benchmarks.tasks import split_task, tasks_2009
from benchmarks.tuned_svm import tuned_svm
from pacbayes import bounds

DELTA = 0.05
BASELINES = {"svm": "SVM tuned on all rows", "svm-holdout": "SVM tuned on half, binomial bound"}
METHODS = {  # the title, the estimator and its arguments
    "holdout": ("Hold-out", "CertifiedClassifier", {"method": "holdout"}),
    "pick-to-learn": ("Pick-to-Learn", "CertifiedClassifier", {"method": "pick-to-learn"}),
    "pbgd1": ("PBGD1", "PBGD1", {}),
    "pbgd2": ("PBGD2", "PBGD2", {}),
    "pbgd3": ("PBGD3", "PBGD3", {}),
    "ensemble": ("SubsampleEnsemble", "SubsampleEnsemble", {}),
}
PEER_TITLES = {name: f"{title} on half, binomial bound" for name, title in PEERS.items()}
TITLES = BASELINES | PEER_TITLES | {name: title for name, (title, _, _) in METHODS.items()}


def measure(method: str, folder: Path, task: str, split: int) -> dict:
    """One method's bound (None if it has none), test error and processor time on one split."""
    data, pixels = split_task(folder, task, split), task.startswith("mnist")
    start = time.process_time()
    if method == "svm":
        model, bound = tuned_svm(data.X, data.y, pixels=pixels, seed=split), None
    elif method not in METHODS:
        half = len(data.y) // 2  # the rows are already shuffled
        if method in PEERS:
            model = make_peer(method).fit(data.X[:half], data.y[:half])
        else:
            model = tuned_svm(data.X[:half], data.y[:half], pixels=pixels, seed=split)
        wrong = model.predict(data.X[half:]) != data.y[half:]
        bound = bounds.binomial_upper(int(wrong.sum()), len(wrong), DELTA)
    else:
        if pixels:
            data = dataclasses.replace(data, X=data.X / 255, X_test=data.X_test / 255)
        _, name, arguments = METHODS[method]
        model = getattr(pacbayes, name)(delta=DELTA, random_state=split, **arguments)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pacbayes.CertificateWarning)  # coarse rows recur
            bound = model.fit(data.X, data.y).certificate_.bound
    seconds = time.process_time() - start
    return {"bound": bound, "error": data.error(model), "seconds": seconds}


def collect(options: argparse.Namespace) -> pd.DataFrame:
    """One row for each method, task and split."""
    records = []
    for task in options.tasks or tasks_2009(options.data):
        print(task, file=sys.stderr)
        for method in dict.fromkeys([*BASELINES, *options.methods]):
            for split in range(options.first_split, options.first_split + options.splits):
                path = options.results / method / f"{task}-{split}.json"
                if options.fresh and method in options.methods:
                    path.unlink(missing_ok=True)
                result = cached(path, functools.partial(measure, method, options.data, task, split))
                records.append({"method": method, "task": task, "split": split, **result})
    return pd.DataFrame(records).astype({"bound": float})


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """Each method's means over the tasks and splits."""
    return results.groupby("method", sort=False)[["bound", "error", "seconds"]].mean()


def _figure(value: float, digits: int = 3) -> str:
    return "none" if np.isnan(value) else f"{value:.{digits}f}"


def summary_table(means: pd.DataFrame) -> str:
    header = ["Method", "Bound", "Test error", "Bound ÷ hold-out SVM's", "CPU seconds a fit"]
    reference = means.loc["svm-holdout", "bound"]
    rows = [
        [
            TITLES[method],
            _figure(bound, 4),
            _figure(error, 4),
            _figure(bound / reference, 2),
            _figure(seconds, 2),
        ]
        for method, bound, error, seconds in means.itertuples()
    ]
    return markdown(header, rows)


def task_table(results: pd.DataFrame) -> str:
    rows = []
    for task, own in results.groupby("task", sort=False):
        means = summarise(own)
        rows.append([task, *(f"{_figure(m.bound)}, {m.error:.3f}" for m in means.itertuples())])
    return markdown(["Task: bound, test error", *map(TITLES.get, means.index)], rows)


def draw(means: pd.DataFrame, n_tasks: int, path: Path) -> None:
    """Guarantee against test error. The SVM that has no guarantee is a vertical line."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.axvline(
        means.loc["svm", "error"], color="0.4", linestyle="--", label=f"{TITLES['svm']}, no bound"
    )
    for method, marker in zip(TITLES, " XP<oD^sv*", strict=True):
        if method != "svm" and method in means.index:
            colour = f"C{list(METHODS).index(method)}" if method in METHODS else "0.4"
            point = means.loc[method, ["error", "bound"]]
            axes.plot(*point, marker, color=colour, markersize=9, label=TITLES[method])
    axes.margins(0.12)
    axes.set_ylim(0, 1.1 * means["bound"].max())
    axes.locator_params(steps=[1, 2, 5, 10])
    axes.set(xlabel="Test error", ylabel=f"Guaranteed error, at {1 - DELTA:.0%} confidence")
    axes.set_title(f"Means over {n_tasks} tasks: lower left is better", loc="left")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=1))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right center", frameon=False, fontsize="small")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=150)


def main(arguments: list[str] | None = None) -> None:
    parser = resumable_parser(__doc__, "results/tightness", splits=5)
    parser.add_argument("--methods", nargs="+", choices=TITLES, default=list(METHODS))
    parser.add_argument("--tasks", nargs="+", help="default: all 19")
    parser.add_argument("--picture", type=Path, help="default: tightness.png in --results")
    parser.add_argument("--by-task", action="store_true", help="also print each task's means")
    options = parser.parse_args(arguments)
    if not (options.data / "tasks.csv").is_file():
        parser.error(f"{options.data} holds no tasks.csv")
    if options.splits < 1:
        parser.error("--splits must be at least 1")
    results = collect(options)
    means = summarise(results)
    print(summary_table(means))
    if options.by_task:
        print(f"\n{task_table(results)}")
    draw(means, results["task"].nunique(), options.picture or options.results / "tightness.png")


if __name__ == "__main__":
    main()
