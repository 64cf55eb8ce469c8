"""Thresholds beside MAPIE's `BinaryClassificationController`, on the same scores and rows.

Run `python -m benchmarks.thresholds --data FOLDER`, with MAPIE installed. A booster is trained on a
third of each table. The other rows are the source: samples are drawn from them with replacement,
and each threshold is judged on them all, so its true recall and precision are known. Each cell
gives ours / MAPIE's default (Bonferroni-Holm) / MAPIE's fixed sequence.
"""

from __future__ import annotations

import argparse
import functools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from pacbayes import certify_predictions

TABLES = {
    "adult": ("adult.csv.gz", "label", 1),
    "flchain": ("mixed/flchain.csv.gz", "death", None),
    "lending": ("mixed/lending.csv.gz", "Class", "bad"),
}
SIZES = (500, 2000)
RECALL, MIDDLE_RECALL, LOW_RECALL = 0.8, 0.6, 0.2


def scored(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The labels and scores of the rows that the booster did not see."""
    path, target, positive = TABLES[name]
    table = pd.read_csv(folder / path).sample(frac=1, random_state=0)
    labels = table.pop(target)
    y = (labels == (labels.value_counts().idxmin() if positive is None else positive)).to_numpy()
    texts = table.select_dtypes(exclude="number").columns
    X, n = table.astype(dict.fromkeys(texts, "category")), len(y) // 3
    model = HistGradientBoostingClassifier(max_depth=3, max_iter=60, random_state=0).fit(
        X[:n], y[:n]
    )
    return y[n:].astype(int), model.predict_proba(X[n:])[:, 1]


def rates(y: np.ndarray, scores: np.ndarray, threshold: float) -> dict[str, float]:
    flagged = scores >= threshold
    return {
        "recall": flagged[y == 1].mean(),
        "precision": y[flagged].mean() if flagged.any() else 1,
    }


def requirements(y: np.ndarray, scores: np.ndarray) -> list[dict[str, float]]:
    """Recall, precision and both. The levels of precision follow from what the scores allow."""

    def precision_at(recall: float) -> float:
        return round(rates(y, scores, np.quantile(scores[y == 1], 1 - recall))["precision"], 2)

    return [
        {"recall": RECALL},
        {"precision": precision_at(MIDDLE_RECALL)},
        {"recall": LOW_RECALL * 2, "precision": precision_at(RECALL)},
    ]


def ours(y, scores, levels) -> float | None:
    require = [f"{metric} >= {level}" for metric, level in levels.items()]
    return certify_predictions(
        y, scores=scores, require=require, positive=1, classes=[0, 1]
    ).threshold


def mapie(method, y, scores, levels) -> float | None:
    from mapie.risk_control import BinaryClassificationController

    several = len(levels) > 1
    if several and method == "fixed_sequence":
        return None  # it takes only one risk
    controller = BinaryClassificationController(
        lambda X: np.column_stack([1 - X[:, 0], X[:, 0]]),
        list(levels) if several else next(iter(levels)),
        list(levels.values()) if several else next(iter(levels.values())),
        confidence_level=0.95,
        fwer_method=method,
    )
    return controller.calibrate(scores[:, None], y).best_predict_param


CHOOSERS = (ours, *(functools.partial(mapie, m) for m in ("bonferroni_holm", "fixed_sequence")))


def trial_cells(choose, y, scores, levels, n: int, repeats: int) -> tuple[np.ndarray, np.ndarray]:
    """For each sample, the true value of the other rate (NaN without a threshold), and falsity."""
    other, values, false = "precision" if "recall" in levels else "recall", [], []
    for repeat in range(repeats):
        rows = np.random.default_rng([n, repeat]).integers(len(y), size=n)
        threshold = choose(y[rows], scores[rows], levels)
        true = None if threshold is None else rates(y, scores, threshold)
        values.append(np.nan if true is None else true[other])
        false.append(true is not None and any(true[m] < level for m, level in levels.items()))
    return np.array(values), np.array(false)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=100)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Table | Rows | Requirement | Found | False | Other rate, where all find one |")
    print("| --- " * 6 + "|")
    for name in TABLES:
        y, scores = scored(options.data, name)
        for levels in requirements(y, scores):
            for n in SIZES:
                results = [trial_cells(f, y, scores, levels, n, options.repeats) for f in CHOOSERS]
                found = [values for values, _ in results if not np.isnan(values).all()]
                both = ~np.isnan(np.sum(found, axis=0)) if found else np.zeros(1, bool)
                cells = [
                    [f"{np.mean(~np.isnan(values)):.0%}" for values, _ in results],
                    [f"{false.mean():.0%}" for _, false in results],
                    [
                        f"{values[both].mean():.3f}"
                        if both.any() and not np.isnan(values).all()
                        else "-"
                        for values, _ in results
                    ],
                ]
                wanted = ", ".join(f"{metric} ≥ {level:g}" for metric, level in levels.items())
                print(
                    f"| {name} | {n:,} | {wanted} | {' | '.join(map(' / '.join, cells))} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
