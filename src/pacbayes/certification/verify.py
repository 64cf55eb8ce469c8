"""Re-checking a certificate against the model and the rows, trusting no stored statistic."""

from __future__ import annotations

import dataclasses
import functools
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from pacbayes._core.fingerprints import model_fingerprint
from pacbayes._core.parallel import threads
from pacbayes._core.progress import Stage
from pacbayes._core.version import __version__
from pacbayes.certificate import Certificate, guarantee_sentence
from pacbayes.certification.differences import Difference, differences
from pacbayes.certification.estimator import CertifiedEstimator
from pacbayes.certification.model import ModelState, TrainingResult, map_encoded
from pacbayes.data.columns import Kind, as_text, column_name
from pacbayes.data.dask import open_aligned
from pacbayes.data.sample import Sample, make_sample, open_rows

# Relative tolerances. Another machine's BLAS rounds sums differently, and a solver amplifies that.
ARITHMETIC_TOLERANCE = 1e-10
MEASUREMENT_TOLERANCE = 1e-7
REFIT_TOLERANCE = 1e-3

# What bad rows, or a model whose parts were tampered with, can raise.
_PROBLEMS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)

_MEASURED_FIELDS = {
    "split": ("n_rows", "n_groups", "n_reserved", "n_certified", "seed", "shuffle_version"),
    "empirical risk": ("empirical_risk", "baseline_error"),
    "KL": ("kl",),
    "theorem": ("theorem", "parameters"),
    "delta": ("delta", "delta_account"),
    "bound": ("bound", "gibbs_bound", "guarantees"),
}
_CHECKED_APART = ("data_fingerprint", "model_fingerprint", "pacbayes_version", "codes")

_LIMITS = (
    "That the rows were drawn independently from the source that new rows will come from.",
    "That the columns, settings and seed were fixed before anyone looked at these rows, or that "
    "this certificate was not picked as the best of several.",
    "That the values were not scaled, filtered or resampled with the help of these rows.",
    "Who made the model: fingerprints are not signatures, and anyone can compute new ones.",
)
_LIMIT_WITHOUT_REFIT = (
    "That training kept the certified rows away from whatever must not see them, such as the "
    "prior. Retraining shows that: use refit=True (--refit)."
)
_OTHER_ROUNDING = (
    "Rounding can tip a close choice in training, so an honest model may also fail this on another "
    "kind of processor, or with other library versions."
)


class Check(NamedTuple):
    """One thing that `verify` checked, and what it found."""

    name: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class Verification:
    """The result of `verify`. It is true if every check passed, and `print` lists them.

    Attributes
    ----------
    checks : tuple of (name, passed, detail)
    guarantee : str
        What the certificate claims.
    limits : tuple of str
        What this verification cannot show.
    """

    checks: tuple[Check, ...]
    guarantee: str
    limits: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether every check passed."""
        return all(check.passed for check in self.checks)

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON values."""
        return {
            "ok": self.ok,
            "guarantee": self.guarantee,
            "checks": [check._asdict() for check in self.checks],
            "limits": list(self.limits),
        }

    def __str__(self) -> str:
        lines = [
            _wrap(f"{'ok' if passed else 'FAILED':<8}{name:<19}", detail)
            for name, passed, detail in self.checks
        ]
        failed = sum(not check.passed for check in self.checks)
        verdict = f"Verified. {self.guarantee}"
        if failed:
            verdict = (
                f"NOT VERIFIED: {failed} of {len(self.checks)} checks failed, so this model and "
                "these rows do not support the certificate."
            )
        lines += ["", _wrap("", verdict), "", "Verification cannot show:"]
        return "\n".join(lines + [_wrap("  - ", limit) for limit in self.limits])


def _wrap(start: str, text: str) -> str:
    return textwrap.fill(text, 100, initial_indent=start, subsequent_indent=" " * len(start))


def verify(model: Any, X: Any, y: Any, groups: Any = None, refit: bool = False) -> Verification:
    """Check a model's certificate against its training rows.

    The fingerprints, the split, the risk, the KL and the bound are all computed again from the
    model's arrays and the rows, and compared with the certificate.

    Parameters
    ----------
    model : fitted pacbayes estimator
    X, y, groups
        As they were given to `fit`, in the same order. Other data fails checks and raises nothing.
    refit : bool, default=False
        Also train again from the recorded seed and settings, and compare. Only this shows that
        the prior and the encoder never saw a certified row.

    Returns
    -------
    Verification
        With `ok` (also its truth value), `checks` and `to_dict()`. Print it to see each check, and
        what verification cannot show.
    """
    if not isinstance(model, CertifiedEstimator):
        raise TypeError(
            f"verify needs a fitted pacbayes estimator, not a {type(model).__name__}; open a "
            "model file with pacbayes.load first"
        )
    model = model._as_fitted().set_params(n_jobs=model.n_jobs)
    limits = _LIMITS if refit else (_LIMIT_WITHOUT_REFIT, *_LIMITS)
    checks = (
        *_check_without_rows(model._fitted, model.certificate_),
        *_check_with_rows(model, X, y, groups, refit),
    )
    return Verification(checks, guarantee_sentence(model.certificate_), limits)


def signs_of_alteration(state: ModelState, certificate: Certificate) -> list[str]:
    """What shows, even without the rows, that a model and its certificate do not match."""
    return [check.detail for check in _check_without_rows(state, certificate) if not check.passed]


def _check_without_rows(state: ModelState, certificate: Certificate) -> Iterator[Check]:
    same = model_fingerprint(state) == certificate.model_fingerprint
    yield Check(
        "model fingerprint",
        same,
        f"the model's arrays are {'' if same else 'not '}those that were certified",
    )
    try:
        figures = certificate._claim.bounds_at(certificate.delta)
    except _PROBLEMS as error:
        yield Check("arithmetic", False, f"the theorem refuses the recorded inputs: {error}")
        return
    found = differences(
        {"bound": certificate.bound, "gibbs_bound": certificate.gibbs_bound},
        dict(zip(("bound", "gibbs_bound"), figures, strict=True)),
        "",
    )
    agreed = "the bound follows from the recorded inputs"
    yield _compare("arithmetic", found, ARITHMETIC_TOLERANCE, "the recorded inputs give", agreed)


def _check_with_rows(
    model: CertifiedEstimator, X: Any, y: Any, groups: Any, refit: bool
) -> Iterator[Check]:
    try:
        with threads(model.n_jobs):
            sample = _read_sample(model, X, y, groups)
            data_check = _check_data(model, sample)
    except _PROBLEMS as error:
        yield Check("data fingerprint", False, f"these are not the training rows: {error}")
        return
    yield data_check
    try:
        with threads(model.n_jobs):
            Stage("Recomputing the certificate")
            rebuilt = model._certify(sample, model._fitted)
    except _PROBLEMS as error:
        yield Check("bound", False, f"it cannot be computed for this model on these rows: {error}")
        return
    yield from _check_fields(model.certificate_, rebuilt)
    if refit and not data_check.passed:
        yield Check("refit", False, "not tried, since these are not the training rows")
    elif refit:
        try:
            yield from _check_refit(model, sample)
        except _PROBLEMS as error:
            yield Check("refit", False, f"training again failed: {error}")


def _read_sample(model: CertifiedEstimator, X: Any, y: Any, groups: Any) -> Sample:
    """The rows as the model saw them. A label is known by its spelling, whatever its type."""
    fitted = model._fitted
    opener = functools.partial(open_rows, texts_allowed=model._takes_texts())
    (rows, table), (y, groups) = open_aligned(opener, X, y=y, groups=groups)
    sample = make_sample(rows, table, y, groups, fitted.seed, fitted.recipe)
    _check_columns(fitted, table, sample.kinds)
    known = {as_text(label): index for index, label in enumerate(fitted.classes)}
    given = [as_text(label) for label in sample.classes]
    if odd := known.keys() ^ set(given):
        owner = "the model" if min(odd) in known else "the data"
        raise ValueError(f"only {owner} has the label {min(odd)!r}")
    labels = np.array([known[text] for text in given])[sample.labels]
    return dataclasses.replace(sample, classes=fitted.classes, labels=labels)


def _check_columns(fitted: ModelState, table: Any, kinds: np.ndarray) -> None:
    trained_kinds = fitted.trained.encoder.kinds
    if len(kinds) != len(trained_kinds):
        raise ValueError(f"they have {len(kinds):,} columns, not {len(trained_kinds):,}")
    names = zip(getattr(table, "columns", ()), fitted.feature_names or (), strict=False)
    for name, trained_name in names:
        if isinstance(name, str) and name != trained_name:
            raise ValueError(f"column {name!r} stands where {trained_name!r} stood")
    for index in np.flatnonzero(kinds != trained_kinds):
        now, then = (Kind(side[index]).name.lower() for side in (kinds, trained_kinds))
        raise ValueError(f"{column_name(table, int(index))} holds {now}s, and held {then}s")


def _check_data(model: CertifiedEstimator, sample: Sample) -> Check:
    certificate, n_rows = model.certificate_, sample.rows.n_rows
    same_sketch = np.array_equal(sample.survey.sketch, model._fitted.row_sketch)
    if sample.survey.fingerprint == certificate.data_fingerprint:
        if same_sketch:
            return Check("data fingerprint", True, f"these are the {n_rows:,} training rows")
        cause = "the model's sketch of its training rows does not match them"
    elif n_rows != certificate.n_rows:
        cause = f"there are {n_rows:,} rows, and the model was trained on {certificate.n_rows:,}"
    elif sample.groups is None and certificate.n_groups is not None:
        cause = "the model was trained with groups; pass the same groups"
    elif sample.groups is not None and certificate.n_groups is None:
        cause = "the model was trained without groups"
    else:
        cause = (
            "these are not the training rows: a value, a label, a group or the order of the rows "
            "differs, or one of the two is sparse and the other dense"
        )
    return Check("data fingerprint", False, cause)


def _fields(certificate: Certificate) -> dict[str, Any]:
    values = certificate.to_dict()
    return {name: value for name, value in values.items() if name not in _CHECKED_APART}


def _check_fields(stated: Certificate, rebuilt: Certificate) -> Iterator[Check]:
    left, right = _fields(stated), _fields(rebuilt)
    agreed = {
        "split": f"{rebuilt.n_reserved:,} rows reserved, n = {rebuilt.n_certified:,} in the bound",
        "empirical risk": f"recomputed as {rebuilt.empirical_risk:.6g}",
        "KL": "the theorem has none" if rebuilt.kl is None else f"recomputed as {rebuilt.kl:.6g}",
        "theorem": f"{rebuilt.theorem}, with the stated parameters",
        "delta": f"{rebuilt.delta:g}, of which the theorem gets {rebuilt.theorem_delta:.3g}",
        "bound": f"recomputed as {rebuilt.bound:.6g}",
    }
    for name, fields in _MEASURED_FIELDS.items():
        parts = [{field: side.pop(field) for field in fields} for side in (left, right)]
        found = differences(parts[0], parts[1], "")
        yield _compare(name, found, MEASUREMENT_TOLERANCE, "recomputing gives", agreed[name])
    source = "it should be"
    if stated.pacbayes_version != __version__:
        source = f"pacbayes {__version__} (it was issued by {stated.pacbayes_version!r:.20}) writes"
    wording = "the method, assumptions and notices are as they should be"
    yield _compare("wording", differences(left, right, ""), 0.0, source, wording)


def _compare(
    name: str, found: Iterator[Difference], tolerance: float, source: str, agreed: str
) -> Check:
    faults = [
        f"{place} is stated as {left!r:.300}, but {source} {right!r:.300}"
        for place, size, left, right in found
        if size > tolerance
    ]
    return Check(name, not faults, "; ".join(faults[:3]) or agreed)


def _check_refit(model: CertifiedEstimator, sample: Sample) -> Iterator[Check]:
    fitted = model._fitted
    with threads(model.n_jobs), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the first fit has said so
        trained = model._train(sample)
        certificate = model._certify(sample, dataclasses.replace(fitted, trained=trained))
        changed = np.mean(_predictions(sample, fitted.trained) != _predictions(sample, trained))
    worst = max(differences(fitted.trained, trained, ""), key=lambda d: d.size, default=None)
    if worst is None:
        yield Check("refit: model", True, "training again gives the same split and the same arrays")
    elif worst.size <= REFIT_TOLERANCE:
        detail = f"the same split, and arrays within {worst.size:.1e} (allowed: {REFIT_TOLERANCE})"
        yield Check("refit: model", True, detail)
    else:
        amount = f" by {worst.size:.1e} (allowed: {REFIT_TOLERANCE})" * (worst.size < np.inf)
        detail = f"training again changes {worst.place}{amount}. {_OTHER_ROUNDING}"
        yield Check("refit: model", False, detail)
    yield Check(
        "refit: predictions",
        bool(changed <= REFIT_TOLERANCE),
        f"the two models disagree on {round(changed * sample.rows.n_rows):,} of the rows",
    )
    found = differences(_fields(model.certificate_), _fields(certificate), "")
    agreed = f"training again earns the bound {certificate.bound:.6g}"
    yield _compare("refit: certificate", found, REFIT_TOLERANCE, "training again gives", agreed)


def _predictions(sample: Sample, trained: TrainingResult) -> np.ndarray:
    return np.concatenate(map_encoded(sample.rows, trained.encoder, trained.predictor.predict))
