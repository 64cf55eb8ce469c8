"""`pacbayes predict`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from pacbayes.cli import printing
from pacbayes.cli.failures import about
from pacbayes.cli.options import TableCommand, jobs_option, json_option
from pacbayes.cli.outputs import check_outputs, writing
from pacbayes.cli.streams import stdout_error

if TYPE_CHECKING:
    from pacbayes.cli.models import SavedModel
    from pacbayes.io.tables import FileOptions

Batch = dict[str, list[str]]


@click.command(cls=TableCommand, short_help="Predict the label of each row of a table.")
@click.argument("model_path", metavar="MODEL")
@click.argument("data")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write to this .csv, .tsv, .csv.gz, .xlsx or .parquet file, not to stdout.",
)
@click.option(
    "--id", "carry", multiple=True, metavar="COLUMN", help="Copy this column to the output."
)
@jobs_option
@json_option
def predict(
    model_path: str,
    data: str,
    output: str | None,
    carry: tuple[str, ...],
    jobs: int | None,
    as_json: bool,
    options: FileOptions,
) -> None:
    """Predict the label of each row of DATA, in order.

    Columns are matched by name and read as in training; others are ignored. DATA may be - for
    standard input, and is never held in memory whole.
    """
    from pacbayes._core.files import atomic_write
    from pacbayes.cli.models import SavedModel
    from pacbayes.io.tables import write_table
    from pacbayes.io.tables.errors import count
    from pacbayes.io.tables.source import expand

    output = None if output == "-" else output
    check_outputs({"-o": output}, [model_path, *expand(data)])
    predictions = _Predictions(SavedModel.open(model_path, jobs), data, options, carry)
    n_defused = 0
    if output is not None:
        with writing(output), atomic_write(output) as stream:
            n_defused = write_table(stream, output, predictions)
    elif as_json:
        _print_json(predictions)
    else:
        n_defused = write_table(sys.stdout.buffer, "stdout", _while_wanted(predictions))
    printing.notices(predictions.notices)
    if n_defused:
        printing.notice(
            f"Put an apostrophe before {count(n_defused, 'cell')} that a spreadsheet would run as "
            "a formula. --json, xlsx and Parquet output keep such text exactly."
        )
    if output is not None:
        printing.status(f"Wrote {count(predictions.n_rows, 'prediction')} to {output}.")
        if as_json:
            printing.json_result({"n_rows": predictions.n_rows, "output": output})


class _Predictions:
    """Batches of output columns: those carried through, then the prediction."""

    def __init__(
        self, model: SavedModel, data: str, options: FileOptions, carry: tuple[str, ...]
    ) -> None:
        self.model, self.data, self.options, self.carry = model, data, options, carry
        self.notices: list[str] = []
        self.n_rows = 0

    def __iter__(self) -> Iterator[dict[str, list[str]]]:
        from pacbayes.cli.models import UnseenCategories
        from pacbayes.io.tables import stream_rows

        model, unseen = self.model, UnseenCategories(self.model)
        for batch in stream_rows(self.data, model.format, self.options, self.carry, self.notices):
            labels = []
            if batch.X.shape[0]:
                unseen.add(batch.X)
                with about(self.data):
                    labels = model.spell(model.estimator.predict(model.inputs(batch.X)))
            self.n_rows += len(labels)
            columns = {name: cells.tolist() for name, cells in batch.carried.items()}
            title = "prediction"
            while title in columns:
                title += "_"
            yield columns | {title: labels}
        self.notices += unseen.notices()


def _while_wanted(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Stop predicting once stdout takes no more, as after `| head`."""
    for batch in batches:
        yield batch
        if stdout_error():
            return


def _print_json(predictions: _Predictions) -> None:
    """Print one object, with a list for each column. Nothing is printed if a row is refused."""
    columns: dict[str, list[str]] = {}
    for batch in predictions:
        for name, cells in batch.items():
            columns.setdefault(name, []).extend(cells)
    _, labels = columns.popitem()
    click.echo(json.dumps({"n_rows": predictions.n_rows, "predictions": labels, "ids": columns}))
