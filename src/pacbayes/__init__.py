"""Guarantees on a model's error, recall and other metrics, which someone else can re-check."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from pacbayes._core.version import __version__

if TYPE_CHECKING:
    from pacbayes import bounds, metrics, report
    from pacbayes.certificate import Certificate, CertificateWarning
    from pacbayes.certification.certify import certify, certify_predictions
    from pacbayes.certification.compare import compare
    from pacbayes.certification.monitor import Monitor
    from pacbayes.certification.plan import plan
    from pacbayes.certification.verify import verify
    from pacbayes.claims import Guarantee
    from pacbayes.io.model_file import load, save
    from pacbayes.methods.holdout.classifier import CertifiedClassifier
    from pacbayes.methods.pbgd.pbgd1 import PBGD1
    from pacbayes.methods.pbgd.pbgd2 import PBGD2
    from pacbayes.methods.pbgd.pbgd3 import PBGD3
    from pacbayes.methods.votes.ensemble import SubsampleEnsemble
    from pacbayes.methods.votes.forest import certify_forest
    from pacbayes.methods.votes.mincq import MinCq
    from pacbayes.methods.votes.side_by_side import vote_bounds

# Names are imported on first use, so that `pacbayes --help` does not wait for scikit-learn.
_HOMES = {
    "PBGD1": "methods.pbgd.pbgd1",
    "PBGD2": "methods.pbgd.pbgd2",
    "PBGD3": "methods.pbgd.pbgd3",
    "Certificate": "certificate",
    "CertificateWarning": "certificate",
    "CertifiedClassifier": "methods.holdout.classifier",
    "Monitor": "certification.monitor",
    "MinCq": "methods.votes.mincq",
    "SubsampleEnsemble": "methods.votes.ensemble",
    "certify": "certification.certify",
    "certify_forest": "methods.votes.forest",
    "certify_predictions": "certification.certify",
    "Guarantee": "claims",
    "compare": "certification.compare",
    "load": "io.model_file",
    "plan": "certification.plan",
    "save": "io.model_file",
    "verify": "certification.verify",
    "vote_bounds": "methods.votes.side_by_side",
}

__all__ = [
    "PBGD1",
    "PBGD2",
    "PBGD3",
    "Certificate",
    "CertificateWarning",
    "CertifiedClassifier",
    "Guarantee",
    "MinCq",
    "Monitor",
    "SubsampleEnsemble",
    "__version__",
    "bounds",
    "certify",
    "certify_forest",
    "certify_predictions",
    "compare",
    "load",
    "metrics",
    "plan",
    "report",
    "save",
    "verify",
    "vote_bounds",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"pacbayes.{_HOMES[name]}"), name)
    if name in ("bounds", "metrics", "report"):
        return importlib.import_module(f"pacbayes.{name}")
    raise AttributeError(f"module 'pacbayes' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
