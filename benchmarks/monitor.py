"""How soon a monitor sees a rise in the error, beside MAPIE's if that is installed.

python -m benchmarks.monitor [--runs 200] [--peer-runs 11]
"""

from __future__ import annotations

import argparse
import importlib.util
import itertools
from collections.abc import Callable

import numpy as np

from benchmarks.tables import markdown
from pacbayes import Monitor, certify_predictions

LIMIT, BEFORE, ALPHA = 0.1, 0.08, 0.05
# The rows before the change, the error and the most rows after it, and the size of those batches.
CHANGES = ((5000, 0.2, 4000, 25), (0, 0.2, 1500, 25), (5000, 0.13, 15_000, 250))


def ours(y: np.ndarray, predictions: np.ndarray, ends: np.ndarray) -> float:
    """The first of the batches' ends at which there is an alarm."""
    monitor = Monitor(certify_predictions(y[:1000], y[:1000], require=f"error <= {LIMIT}"), ALPHA)
    for start, end in itertools.pairwise([0, *ends]):
        if monitor.update(y[start:end], predictions[start:end], batch_id=end).alarm:
            return end
    return np.inf


def mapie(y: np.ndarray, predictions: np.ndarray, ends: np.ndarray) -> float:
    from mapie.exchangeability_testing import RiskMonitoring

    # It keeps half of its level for estimating the limit, which is given here.
    monitor = RiskMonitoring("accuracy", test_level=2 * ALPHA, threshold=LIMIT, warn=False)
    # Each update computes its bound after every row so far, so one update gives them all.
    lower = monitor.update(y, predictions).online_risk_lower_bound_sequence_history
    return min(ends[lower[ends - 1] > LIMIT], default=np.inf)


def delay(watch: Callable[..., float], change: tuple[int, float, int, int], seed: int) -> float:
    """The rows from the change to the alarm. The rows before it come in batches of 500."""
    n_before, after, n_after, batch = change
    rng, error = np.random.default_rng(seed), np.repeat([BEFORE, after], [n_before, n_after])
    y = rng.integers(2, size=len(error))
    ends = np.r_[500 : n_before + 1 : 500, n_before + batch : len(y) + 1 : batch]
    return watch(y, y ^ (rng.random(len(y)) < error), ends) - n_before


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--peer-runs", type=int, default=11)
    options = parser.parse_args(arguments)
    monitors = {"pacbayes": (ours, options.runs)}
    if importlib.util.find_spec("mapie"):
        monitors["MAPIE"] = (mapie, options.peer_runs)
    rows = []
    for change in CHANGES:
        n_before, after, n_after, batch = change
        for name, (watch, runs) in monitors.items():
            delays = [delay(watch, change, seed) for seed in range(runs)]
            figures = np.quantile(delays, [0.5, 0.9], method="higher")
            shown = [
                f"{value:,.0f}" if value < np.inf else f"over {n_after:,}" for value in figures
            ]
            early = sum(value <= 0 for value in delays)
            rows.append([f"{n_before:,}", after, batch, name, runs, *shown, early])
    header = ["Rows before", "Error after", "Batch", "Monitor", "Runs", "Median delay", "90%"]
    print(markdown([*header, "Alarms before the change"], rows))


if __name__ == "__main__":
    main()
