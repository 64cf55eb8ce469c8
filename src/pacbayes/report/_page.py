"""A certificate as one self-contained web page, for a reader who is no statistician."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable
from decimal import Decimal
from importlib import resources
from typing import Any

from pacbayes._core.extras import require
from pacbayes._core.files import atomic_write
from pacbayes.certificate import Certificate
from pacbayes.summary import baseline_sentence, guarantee_sentence, percent_up
from pacbayes.theorems import THEOREMS

# Control characters, overrides of the writing direction, and the bytes of undecodable file names.
_UNSHOWABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def write_report(
    certificate: Any,
    path: str | os.PathLike[str],
    *,
    data_name: str | None = None,
    columns: Iterable[tuple[str, str]] = (),
    notes: Iterable[str] = (),
    verify_command: str | None = None,
) -> None:
    """Write a certificate as one HTML page that needs no network and holds no script.

    Parameters
    ----------
    certificate : Certificate
        A model's ``certificate_``, or the result of `certify`.
    path : str or path
        The file to write. A failure leaves an earlier file whole.
    data_name : str, optional
        What to call the data, such as its file name.
    columns : sequence of (str, str), optional
        Each column's name, and how it was read.
    notes : sequence of str, optional
        Remarks on how the data was read.
    verify_command : str, optional
        The command that re-checks the certificate. By default the page gives the Python call.
    """
    jinja2 = require("jinja2", "plot", "The report")
    if not isinstance(certificate, Certificate):
        raise ValueError(
            f"expected a Certificate, such as model.certificate_, not {type(certificate).__name__}"
        )
    if certificate.faults():
        raise ValueError("the certificate's bound does not follow from its inputs; it was altered")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"count": "{:,}".format, "percent": _percent, "percent_up": percent_up}
    template = resources.files(__package__).joinpath("page.html.jinja").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        c=certificate,
        theorem=THEOREMS[certificate.theorem or ""],
        guarantee=guarantee_sentence(certificate),
        baseline=baseline_sentence(certificate),
        wrong_in_100=math.ceil(Decimal(repr(certificate.bound)) * 100),
        bars=_bars(certificate),
        account=_account(certificate),
        inputs=_inputs(certificate),
        data_name=data_name,
        columns=list(columns),
        notes=[notes] if isinstance(notes, str) else list(notes),
        verify_command=verify_command,
    )
    page = _UNSHOWABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", page)
    with atomic_write(path) as stream:
        stream.write(page.encode("utf-8"))


def _percent(share: float, digits: int = 3) -> str:
    return f"{Decimal(f'{100 * share:.{digits}g}'):f}%"


def _bars(certificate: Any) -> list[dict[str, Any]]:
    """The guarantee beside the error rates that it can fairly be compared with."""
    bound, guess, risk = certificate.bound, certificate.baseline_error, certificate.empirical_risk
    bars = [
        ("bound", "This model, guaranteed", bound, f"at most {percent_up(bound)}"),
        ("guess", "Always guessing the commonest class", guess, f"{guess:.1%}"),
    ]
    # Under the other theorems the empirical risk is not the error of this model's predictions.
    if certificate.theorem == "binomial":
        bars.insert(0, ("measured", "This model, on the certified rows", risk, f"{risk:.1%}"))
    longest = max(share for _, _, share, _ in bars)
    return [
        {"kind": kind, "label": label, "text": text, "width": f"{100 * share / longest:.1f}%"}
        for kind, label, share, text in bars
    ]


def _account(certificate: Any) -> list[tuple[str, int, float]]:
    """Each split of δ, with what it leaves."""
    left, lines = certificate.delta, []
    for share in certificate.delta_account:
        left /= share.ways
        lines.append((share.reason, share.ways, left))
    return lines


def _inputs(certificate: Any) -> list[tuple[str, str]]:
    values = {
        "n": certificate.n_certified,
        "δ for the theorem": certificate.theorem_delta,
        f"empirical risk ({THEOREMS[certificate.theorem].risk_name})": certificate.empirical_risk,
        "KL divergence": certificate.kl,
    }
    for name, value in certificate.parameters.items():
        values[name.replace("_", " ") + (", by class" if isinstance(value, tuple) else "")] = value
    return [(name, _figures(value)) for name, value in values.items() if value is not None]


def _figures(value: Any) -> str:
    if isinstance(value, tuple):
        return "; ".join(map(_figures, value))
    return f"{value:,}" if isinstance(value, int) else f"{value:.6g}"
