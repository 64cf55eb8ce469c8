"""`pacbayes evaluate`."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import click

import pacbayes
from pacbayes.cli import printing
from pacbayes.cli.failures import BadInput, about
from pacbayes.cli.options import TableCommand, delta_option, jobs_option, json_option, label_options

if TYPE_CHECKING:
    import numpy as np

    from pacbayes.cli.models import SavedModel
    from pacbayes.io.tables import FileOptions, LabelledRows


@click.command(cls=TableCommand, short_help="Bound a model's error on a test file, or compare two.")
@click.argument("paths", nargs=-1, metavar="MODEL [OTHER] DATA")
@delta_option
@label_options
@jobs_option
@json_option
def evaluate(
    paths: tuple[str, ...],
    delta: float,
    target: str | None,
    group: str | None,
    jobs: int | None,
    as_json: bool,
    options: FileOptions,
) -> None:
    """Bound MODEL's error from its mistakes on DATA, or test whether MODEL or OTHER is better.

    DATA must be labelled rows that neither model has seen. A training file is refused, also when it
    was saved again, reordered or mixed with other rows.
    """
    if len(paths) not in (2, 3):
        raise click.UsageError("give one or two model files, then the test file.")
    from pacbayes.cli.models import SavedModel

    *model_paths, data = paths
    models = [SavedModel.open(path, jobs) for path in model_paths]
    tables = [models[0].read(data, options, target, group)]
    for other in models[1:]:
        if other.reads_like(models[0]):
            tables.append(tables[0])
        elif data == "-":
            raise BadInput(
                "standard input: these two models read tables differently, so the test file is "
                "read twice. Save it as a file."
            )
        else:
            tables.append(other.read(data, options, target, group))

    pairs = list(zip(models, tables, strict=True))
    certificates = [_certify(model, table, delta) for model, table in pairs]  # refuses seen rows
    notices = [notice for certificate in certificates for notice in certificate.notices]
    if len(models) == 1:
        outcome, names = certificates[0], {}
    else:
        outcome = replace(_compare(pairs, delta), notices=tuple(dict.fromkeys(notices)))
        names = dict(zip(("first", "second"), model_paths, strict=True))
    if as_json:
        printing.json_result(outcome.to_dict() | names)
    else:
        printing.result(str(outcome))
        if names:
            printing.result(f"\nThe first is {names['first']}, and the second {names['second']}.")
    printing.certificate_notices(notices, as_json)


def _certify(model: SavedModel, table: LabelledRows, delta: float) -> Any:
    from pacbayes.cli.models import UnseenCategories

    with about(f"{table.name}, for {model.path}"), warnings.catch_warnings():
        warnings.simplefilter("ignore", pacbayes.CertificateWarning)  # the result holds them
        X = model.inputs(table.X)
        certificate = pacbayes.certify(model.estimator, X, table.y, delta, groups=table.groups)
    unseen = UnseenCategories(model)
    unseen.add(table.X)
    printing.notices(unseen.notices())
    return certificate


@dataclass
class _Marks:
    """A model reduced to whether it is right on each row: two models may share no column."""

    is_right: np.ndarray

    def predict(self, row_numbers: np.ndarray) -> np.ndarray:
        return self.is_right[row_numbers[:, 0]]


def _compare(pairs: list[tuple[SavedModel, LabelledRows]], delta: float) -> Any:
    import numpy as np

    (_, first), (_, second) = pairs
    if first.n_rows != second.n_rows:
        raise BadInput(
            f"{first.name}: the two models find labels in different rows of it. "
            "Name the label column with --target, and remove the rows that have no label."
        )
    marks = [
        _Marks(model.estimator.predict(model.inputs(table.X)).astype(str) == table.y.astype(str))
        for model, table in pairs
    ]
    groups = second.groups if first.groups is None else first.groups
    row_numbers, all_right = np.arange(first.n_rows)[:, None], np.ones(first.n_rows, dtype=bool)
    return pacbayes.compare(marks[0], marks[1], row_numbers, all_right, delta, groups=groups)
