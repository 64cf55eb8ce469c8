"""The certificate: a guarantee, with everything needed to recompute it."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Decimal, localcontext
from typing import Any

from pacbayes import migrations
from pacbayes._core.json_values import from_json_value, to_json_value
from pacbayes._core.records import added
from pacbayes._core.version import __version__
from pacbayes.claims import Claim, DeltaShare, Guarantee, Parameters
from pacbayes.data.shuffle import SHUFFLE_VERSION
from pacbayes.theorems import THEOREMS
from pacbayes.wording import Note, as_note

CERTIFICATE_FORMAT = 2
_NOTES = ("assumptions", "notices")


class CertificateWarning(UserWarning):
    """Something about the data suggests that a certificate's assumptions may not hold."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Certificate:
    """With probability at least 1 − `delta` over the sample, `predict` errs on at most `bound`.

    All figures on one certificate hold together. `print` gives the guarantee in words.

    Attributes
    ----------
    bound : float
        The bound on the error of the model's `predict`, at most 1.
    delta : float
        The chance that the sample was unlucky and the guarantee fails.
    gibbs_bound : float or None
        The bound on the randomised classifier's error, where one exists.
    method, predictor : str
        How the model was trained, and the classifier that `bound` is about.
    theorem : str
        The theorem's name.
    n_certified, empirical_risk, kl, parameters
        The theorem's inputs. `kl` is None for theorems without a posterior.
    delta_account : tuple of (reason, ways)
        Every choice made on certified rows, and how many ways it split δ.
    n_rows, n_reserved, n_groups : int
        The rows given, those set aside for learning, and the groups (None without groups).
    baseline_error : float
        The share of the rows given that are not of the commonest class.
    seed, shuffle_version : int
        What decided the split. `seed` is None where nothing was drawn.
    data_fingerprint, model_fingerprint : str
        SHA-256 digests of the parsed values in row order, and of the model's arrays.
    assumptions, notices : tuple of str
        What the guarantee rests on, and signs that it may not hold.
    """

    theorem: str
    predictor: str
    n_certified: int
    empirical_risk: float
    kl: float | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    delta_account: tuple[DeltaShare, ...] = ()
    assumptions: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    bound: float
    delta: float
    gibbs_bound: float | None
    method: str
    n_rows: int
    n_reserved: int
    n_groups: int | None = None
    baseline_error: float
    seed: int | None
    shuffle_version: int = SHUFFLE_VERSION
    data_fingerprint: str
    model_fingerprint: str
    pacbayes_version: str = __version__
    guarantees: tuple[Guarantee, ...] = added(())

    def __post_init__(self) -> None:
        object.__setattr__(self, "parameters", Parameters(self._claim.parameters))
        for name in _NOTES:
            object.__setattr__(self, name, tuple(map(as_note, getattr(self, name))))
        if not self.guarantees:
            error = Guarantee(
                **self._claim.fields(), metric="error", bound=self.bound, delta=self.delta
            )
            object.__setattr__(self, "guarantees", (error,))

    def __setstate__(self, state: dict[str, Any]) -> None:
        Certificate.__init__(
            self, **(state if "guarantees" in state else migrations.upgraded(state))
        )

    @property
    def _claim(self) -> Claim:
        names = ("theorem", "empirical_risk", "kl", "parameters", "delta_account")
        return Claim(n=self.n_certified, **{name: getattr(self, name) for name in names})

    @property
    def theorem_delta(self) -> float:
        """The δ that the theorem was applied with."""
        return self._claim.share_of(self.delta)

    def recompute(self) -> float:
        """The bound that the recorded inputs give. It equals `bound` unless one was altered."""
        return self._claim.bounds_at(self.delta)[0]

    def to_dict(self) -> dict[str, Any]:
        """The certificate as JSON values."""
        values = dict.fromkeys(("bound", "delta", "gibbs_bound")) | to_json_value(self)
        notes = map(as_note, self.assumptions + self.notices)
        codes = {str(note): {"code": note.code, **note.arguments} for note in notes}
        return dict(values, codes=codes, format=CERTIFICATE_FORMAT)

    def to_json(self) -> str:
        """The certificate as JSON text."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Certificate:
        """The inverse of `to_dict`. It checks the form; `recompute` checks the arithmetic."""
        if not isinstance(values, Mapping) or type(values.get("format")) is not int:
            raise ValueError("this is not a pacbayes certificate: it has no format number")
        if not 1 <= values["format"] <= CERTIFICATE_FORMAT:
            raise ValueError(
                f"the certificate has format {values['format']}, and pacbayes {__version__} reads "
                f"formats up to {CERTIFICATE_FORMAT}; upgrade pacbayes"
            )
        try:
            fields: dict[str, Any] = dict(vars(from_json_value(values, cls, "the certificate")))
            if values["format"] == 1:
                return cls(**migrations.upgraded(fields))
            codes = {text: Note.from_dict(code) for text, code in dict(values["codes"]).items()}
            notes: dict[str, Any] = {
                key: tuple(codes.get(text, text) for text in fields[key]) for key in _NOTES
            }
            return cls(**fields | notes)
        except KeyError as error:
            raise ValueError(f"the certificate lacks the field {error}") from None
        except (TypeError, OverflowError) as error:
            raise ValueError(f"the certificate is malformed: {error}") from None

    @classmethod
    def from_json(cls, text: str | bytes) -> Certificate:
        """The inverse of `to_json`."""
        return cls.from_dict(json.loads(text))

    def __repr__(self) -> str:
        return f"Certificate(bound={self.bound!r}, delta={self.delta!r}, theorem={self.theorem!r})"

    def __str__(self) -> str:
        return _in_words(self)


def issue(claim: Claim, *, delta: float, **facts: Any) -> Certificate:
    """The certificate for a claim. This is the only place where a reported bound comes from."""
    bound, gibbs_bound = claim.bounds_at(float(delta))
    measured = claim.fields()
    measured["n_certified"] = measured.pop("n")
    return Certificate(
        bound=bound, gibbs_bound=gibbs_bound, delta=float(delta), **measured, **facts
    )


def percent_up(share: float) -> str:
    """A bound as a percentage with two or three significant digits, rounded up."""
    if share >= 1:
        return "100%"
    percent = Decimal(repr(float(share))) * 100
    step = Decimal(1).scaleb(min(-1, percent.adjusted() - 1))
    return f"{percent.quantize(step, rounding=ROUND_CEILING):f}%"


def guarantee_sentence(certificate: Certificate) -> str:
    """The guarantee in one sentence."""
    with localcontext(prec=400):  # so that no δ rounds to a confidence of 100%
        confidence = ((1 - Decimal(repr(certificate.delta))) * 100).normalize()
    start = f"With {confidence:f}% confidence, this model"
    bound = percent_up(certificate.bound)
    if certificate.n_groups is None:
        return f"{start} errs on at most {bound} of new rows from the same source."
    return f"{start} has at most a {bound} chance of erring on a random row of a new group."


def baseline_sentence(certificate: Certificate) -> str:
    """How the guarantee compares with always guessing the commonest class."""
    guess = f"Always guessing the commonest class errs on {certificate.baseline_error:.1%}"
    if certificate.bound < certificate.baseline_error:
        return f"{guess} of these rows."
    return f"{guess} of these rows, so this guarantee is no better than guessing."


def _in_words(certificate: Certificate) -> str:
    theorem = THEOREMS[certificate.theorem]
    inputs = [f"{theorem.risk_name} {certificate.empirical_risk:.4g}"]
    if certificate.kl is not None:
        inputs.append(f"KL {certificate.kl:.4g}")
    for name, value in certificate.parameters.items():
        if not isinstance(value, tuple):
            shown = f"{value:,}" if isinstance(value, int) else f"{value:.4g}"
            inputs.append(f"{name.replace('_', ' ')} {shown}")
    account = [f"split {s.ways:,} ways for {s.reason}" for s in certificate.delta_account]
    account.append(f"leaves {certificate.theorem_delta:.3g}" if account else "all on the theorem")
    groups = "" if certificate.n_groups is None else f" in {certificate.n_groups:,} groups"
    facts = {
        "Model": f"{certificate.method}: {certificate.predictor}",
        "Rows": f"{certificate.n_rows:,} given{groups}, {certificate.n_reserved:,} reserved, "
        f"n = {certificate.n_certified:,} in the bound"
        + ("" if certificate.seed is None else f" (seed {certificate.seed})"),
        "Theorem": theorem.title,
        "Inputs": ", ".join(inputs),
        "Delta": f"{certificate.delta:g}, {', '.join(account)}",
    }
    if certificate.gibbs_bound is not None:
        facts["Gibbs"] = (
            f"the randomised classifier errs on at most {percent_up(certificate.gibbs_bound)}"
        )
    lines = [
        guarantee_sentence(certificate),
        textwrap.fill(baseline_sentence(certificate), 100),
        "",
    ]
    if not _adds_up(certificate):
        lines.insert(0, "INVALID: the bound below does not follow from the recorded inputs.")
    rows = [*facts.items()]
    rows += [("Assumes", text) for text in certificate.assumptions]
    rows += [("Notice", text) for text in certificate.notices]
    for label, text in rows:
        lines.append(textwrap.fill(f"  {label:<9}{text}", 100, subsequent_indent=" " * 11))
    return "\n".join(lines)


def _adds_up(certificate: Certificate) -> bool:
    try:
        return certificate.bound >= certificate.recompute() * (1 - 1e-9)
    except (ValueError, KeyError, TypeError):
        return False
