"""The fits that `benchmarks.speed` times, and the fresh process that each runs in (Linux)."""

from __future__ import annotations

import argparse
import functools
import json
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.tasks import TrainTest, read_task, split_task
from pacbayes import PBGD1, PBGD2, PBGD3, CertifiedClassifier, SubsampleEnsemble

DEFAULTS = {
    "hold-out": CertifiedClassifier,
    "pick-to-learn": functools.partial(CertifiedClassifier, method="pick-to-learn"),
    "PBGD1": PBGD1,
    "PBGD2": PBGD2,
    "PBGD3": PBGD3,
    "ensemble": SubsampleEnsemble,
}
_COSTS = [0.1, 1, 10, 100, 1000]
_TEST_ROWS = 10_000


class Run(NamedTuple):
    seconds: float
    error: float
    data_megabytes: float
    added_megabytes: float  # the peak during the fit, less what the process held before it
    peak_megabytes: float


def _cut(X, y) -> TrainTest:
    return TrainTest(X[:-_TEST_ROWS], y[:-_TEST_ROWS], X[-_TEST_ROWS:], y[-_TEST_ROWS:])


def synthetic(n: int, columns: int = 20) -> TrainTest:
    """A curved boundary with noisy labels."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n + _TEST_ROWS, columns))
    score = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3:8].sum(axis=1) / 2
    return _cut(X, (score + 0.4 * rng.normal(size=len(X)) > 0).astype(int))


class PrecomputedSearch(BaseEstimator):
    """The same search as GridSearchCV(SVC), with each width's kernel computed once."""

    def __init__(self, gammas: list[float], n_jobs: int) -> None:
        self.gammas, self.n_jobs = gammas, n_jobs

    def fit(self, X, y):
        search = GridSearchCV(SVC(kernel="precomputed"), {"C": _COSTS}, cv=10, refit=False)
        results = []
        for gamma in self.gammas:
            search.set_params(n_jobs=self.n_jobs).fit(rbf_kernel(X, gamma=gamma), y)
            results.append((search.best_score_, gamma, search.best_params_["C"]))
        _, gamma, cost = max(results)
        self.predict = SVC(C=cost, gamma=gamma).fit(X, y).predict
        return self


def search(data: Path | None, jobs: int, method: str, name: str, n: int):
    task = split_task(data, name, 0, n) if data else synthetic(n)
    scale = (
        (lambda X: X / 255) if data and "mnist" in name else StandardScaler().fit(task.X).transform
    )
    task = TrainTest(scale(task.X), task.y, scale(task.X_test), task.y_test)
    gammas = [factor / task.X.var(axis=0).sum() for factor in (0.25, 1, 4)]
    models = {
        "pbgd3": PBGD3(gamma=gammas, Cs=_COSTS, preprocessor=None, random_state=0, n_jobs=jobs),
        "svc": GridSearchCV(SVC(), {"C": _COSTS, "gamma": gammas}, cv=10, n_jobs=jobs),
        "precomputed": PrecomputedSearch(gammas, jobs),
    }
    return models[method], task


def large(data: Path | None, jobs: int, method: str, name: str):
    rng = np.random.default_rng(0)
    if name == "adult":  # it has no rows to spare, so `_run` refits on four fifths for the error
        X, y = read_task(data, name) if data else (synthetic(45_222).X, synthetic(45_222).y)
        order = rng.permutation(len(y))
        task = TrainTest(X[order], y[order], None, None)
    elif name == "dense":
        X = rng.normal(size=(10**6 + _TEST_ROWS, 50))
        task = _cut(X, (X @ rng.normal(size=50) + 2 * rng.normal(size=len(X)) > 0).astype(int))
    else:  # like word counts: 100 words a row, the common ones far commoner
        n, width, words = 200_000 + _TEST_ROWS, 100_000, 100
        columns = (width ** rng.random(n * words) - 1).astype(np.int32)
        X = sp.csr_matrix((np.ones(n * words), columns, np.arange(n + 1) * words), (n, width))
        X.sum_duplicates()
        X.data[:] = 1
        score = X @ (rng.normal(size=width) / np.log(np.arange(width) + 3) ** 2)
        task = _cut(
            X, (score + 0.3 * score.std() * rng.normal(size=n) > np.median(score)).astype(int)
        )
    models = {
        "PBGD2": PBGD2(random_state=0, n_jobs=jobs),
        "SVC": make_pipeline(StandardScaler(), SVC()),
        "linear PBGD1": PBGD1(kernel="linear", random_state=0, n_jobs=jobs),
        "LogisticRegression": LogisticRegression(),
    }
    return models[method], task


def scale(data: Path | None, jobs: int, method: str, n: int):
    return DEFAULTS[method](random_state=0, n_jobs=jobs), synthetic(n)


def _megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def _run(model, task: TrainTest, repeats: int, clock: Callable[[], float]) -> Run:
    X, y = task.X, task.y
    model.fit(X[:400], y[:400])
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak from making the data
    before, seconds = _megabytes("VmRSS"), []
    for _ in range(repeats):
        start = clock()
        model.fit(X, y)
        seconds.append(clock() - start)
    peak = _megabytes("VmHWM")
    if task.X_test is None:
        held = np.arange(len(y)) % 5 == 0
        error = TrainTest(X, y, X[held], y[held]).error(model.fit(X[~held], y[~held]))
    else:
        error = task.error(model)
    size = X.data.nbytes + X.indices.nbytes if sp.issparse(X) else X.nbytes
    return Run(statistics.median(seconds), error, size / 1e6, peak - before, peak)


def measure(job: Callable, options: argparse.Namespace, *arguments: object) -> Run:
    """Time `job(data, jobs, *arguments)`'s model on its task, in a fresh process."""
    data = options.data and str(options.data)
    request = json.dumps([job.__name__, data, options.jobs, options.repeats, arguments])
    print(f"{job.__name__}: {', '.join(map(str, arguments))}", file=sys.stderr)
    command = [sys.executable, "-m", "benchmarks.speed_jobs", request]
    return Run(*json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))


def _main(name: str, data: str | None, jobs: int, repeats: int, arguments: list) -> None:
    warnings.simplefilter("ignore")  # these inputs are standardised, and some solvers stop early
    job = {each.__name__: each for each in (search, large, scale)}[name]
    model, task = job(data and Path(data), jobs, *arguments)
    with threadpool_limits(jobs):
        clock = time.process_time if jobs == 1 else time.perf_counter
        print(json.dumps(_run(model, task, repeats, clock)))


if __name__ == "__main__":
    _main(*json.loads(sys.argv[1]))
