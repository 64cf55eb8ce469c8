"""The names that --method takes, and the estimators that they stand for."""

from typing import Any

import click

import pacbayes

AUTO = "holdout"  # fixed here: choosing by the data would void the certificate

_ESTIMATORS: dict[str, tuple[str, dict[str, str]]] = {
    "holdout": ("CertifiedClassifier", {"method": "holdout"}),
    "pick-to-learn": ("CertifiedClassifier", {"method": "pick-to-learn"}),
    "pbgd1": ("PBGD1", {}),
    "pbgd2": ("PBGD2", {}),
    "pbgd3": ("PBGD3", {}),
    "ensemble": ("SubsampleEnsemble", {}),
    "mincq": ("MinCq", {}),
}
METHODS = tuple(_ESTIMATORS)
# The settings that only some methods take from the command line.
_METHODS_WITH = {
    "kernel": ("pbgd1", "pbgd2", "pbgd3", "mincq"),
    "class_weight": ("pbgd1", "pbgd2", "pbgd3", "ensemble"),
    "abstain": ("holdout", "mincq"),
}


def make_estimator(method: str, **settings: Any) -> Any:
    """Return an unfitted estimator. A setting that is None keeps its default."""
    method = AUTO if method == "auto" else method
    settings = {name: value for name, value in settings.items() if value is not None}
    for name, methods in _METHODS_WITH.items():
        if name in settings and method not in methods:
            flag = name.replace("_", "-")
            raise click.UsageError(f"--{flag} needs --method {', '.join(methods)}.")
    name, own_settings = _ESTIMATORS[method]
    return getattr(pacbayes, name)(**own_settings, **settings)
