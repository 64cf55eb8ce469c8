"""Each weighting's bound and error on the 19 tasks, for the ensemble and for a forest.

Run `python -m benchmarks.vote_weightings --data DIR`. "Published" is the same fitted model under
the first-order bound without the lone voter, or the tandem bound with 2√n.
"""

from __future__ import annotations

import argparse
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.tables import markdown
from benchmarks.tasks import split_task, tasks_2009
from pacbayes import CertificateWarning, MinCq, SubsampleEnsemble, bounds, certify_forest

WEIGHTINGS = ("lambda", "tandem", "c-bound", "uniform", "best")


def published_bound(certificate) -> float:
    inputs = (certificate.empirical_risk, certificate.kl, certificate.n_certified)
    if certificate.theorem == "lone-voter":
        weight = certificate.parameters["max_weight"]
        return bounds.first_order(*inputs, certificate.theorem_delta, weight)
    if certificate.theorem == "tandem-xi":
        return bounds.tandem(*inputs, certificate.theorem_delta)
    return certificate.bound


def models(task, seed: int):
    forest = RandomForestClassifier(100, random_state=seed).fit(task.X, task.y)
    for weighting in WEIGHTINGS:
        ensemble = SubsampleEnsemble(weighting=weighting, random_state=seed)
        yield "ensemble", weighting, ensemble.fit(task.X, task.y)
        yield "forest", weighting, certify_forest(forest, task.X, task.y, weighting=weighting)


def mincq_models(task, seed: int):
    for kernel in ("rbf", "stumps"):
        yield "MinCq", kernel, MinCq(kernel, random_state=seed).fit(task.X, task.y)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the published tasks")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--mincq", action="store_true", help="measure MinCq's kernels instead")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", CertificateWarning)  # some tasks repeat rows
    figures = defaultdict(list)
    for name in tasks_2009(arguments.data):
        for split in range(arguments.splits):
            task = split_task(arguments.data, name, split)
            for kind, weighting, model in (mincq_models if arguments.mincq else models)(
                task, split
            ):
                certificate = model.certificate_
                found = [task.error(model), certificate.bound, published_bound(certificate)]
                figures[kind, weighting].append([*found, "lone_error" in certificate.parameters])
    rows = []
    for (kind, weighting), runs in sorted(figures.items(), key=lambda item: item[0][0]):
        *means, alone = np.mean(runs, axis=0)
        rows.append([kind, f'`"{weighting}"`', *(f"{x:.3f}" for x in means), f"{alone:.0%}"])
    header = ["Voters", "Setting", "Error", "Bound", "Published", "One voter decides"]
    print(markdown(header, rows))


if __name__ == "__main__":
    main()
