"""`pacbayes predict`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import click

from pacbayes.cli import printing
from pacbayes.cli.failures import about
from pacbayes.cli.options import TableCommand, jobs_option, json_option
from pacbayes.cli.outputs import check_outputs, writing
from pacbayes.cli.streams import stdout_error

if TYPE_CHECKING:
    import numpy as np

    from pacbayes.cli.models import SavedModel
    from pacbayes.io.tables import FileOptions

Columns = dict[str, Any]  # each a list of texts, or an array of numbers


@click.command(cls=TableCommand, short_help="Predict the label of each row of a table.")
@click.argument("model_path", metavar="MODEL")
@click.argument("data")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write to this .csv, .tsv, .csv.gz, .json, .jsonl, .xlsx or .parquet file, not to stdout.",
)
@click.option(
    "--id", "carry", multiple=True, metavar="COLUMN", help="Copy this column to the output."
)
@click.option(
    "--probabilities",
    is_flag=True,
    help="Add each class's probability, in a column of its own.",
)
@jobs_option
@json_option
def predict(
    model_path: str,
    data: str,
    output: str | None,
    carry: tuple[str, ...],
    probabilities: bool,
    jobs: int | None,
    as_json: bool,
    options: FileOptions,
) -> None:
    """Predict the label of each row of DATA, in order.

    Columns are matched by name and read as in training; others are ignored. DATA may be - for
    standard input, and is never held in memory whole. A model that abstains marks those rows.
    """
    from pacbayes._core.files import atomic_write
    from pacbayes.cli.models import SavedModel
    from pacbayes.io.tables import write_table
    from pacbayes.io.tables.errors import count
    from pacbayes.io.tables.source import expand

    output = None if output == "-" else output
    check_outputs({"-o": output}, [model_path, *expand(data)])
    predictions = _Predictions(
        SavedModel.open(model_path, jobs), data, options, carry, probabilities
    )
    n_defused = 0
    if output is not None:
        with writing(output), atomic_write(output) as stream:
            n_defused = write_table(stream, output, predictions.as_tables())
    elif as_json:
        click.echo(json.dumps(predictions.as_json()))
    else:
        n_defused = write_table(sys.stdout.buffer, "stdout", _while_wanted(predictions.as_tables()))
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
    """Batches of output: the columns carried through, and the model's answers."""

    def __init__(
        self,
        model: SavedModel,
        data: str,
        options: FileOptions,
        carry: tuple[str, ...],
        probabilities: bool,
    ) -> None:
        self.model, self.data, self.options, self.carry = model, data, options, carry
        self.outputs = model.outputs(probabilities)
        self.notices: list[str] = []
        self.n_rows = 0

    def __iter__(self) -> Iterator[tuple[Columns, dict[str, np.ndarray]]]:
        from pacbayes.cli.models import UnseenCategories
        from pacbayes.io.tables import stream_rows

        model, unseen = self.model, UnseenCategories(self.model)
        encoder, unfamiliar = model.state.trained.encoder, tuple[str, ...]()
        for batch in stream_rows(self.data, model.format, self.options, self.carry, self.notices):
            unseen.add(batch.X)
            with about(self.data):
                answers = model.apply(self.outputs, batch.X)
                if batch.X.shape[0] and encoder.kinds.any():
                    unfamiliar = unfamiliar or encoder.input_notices(batch.X)
            self.n_rows += batch.X.shape[0]
            yield {name: cells.tolist() for name, cells in batch.carried.items()}, answers
        self.notices += [*unseen.notices(), *unfamiliar]
        if model.contents.certificate.passed is False:
            self.notices.append(f"{model.path} does not meet the requirements that it was given.")

    def as_tables(self) -> Iterator[Columns]:
        """Yield each batch as named columns."""
        for columns, answers in self:
            own: Columns = {"prediction": answers["predictions"].tolist()}
            if "abstains" in answers:
                own["abstains"] = ["true" if row else "false" for row in answers["abstains"]]
            if "probabilities" in answers:
                titles = [f"probability_{label}" for label in self.model.spellings]
                own |= zip(titles, answers["probabilities"].T, strict=True)
            for title, cells in own.items():
                while title in columns:
                    title += "_"
                columns[title] = cells
            yield columns

    def as_json(self) -> dict[str, Any]:
        """Return one object, with a list for each column."""
        import numpy as np

        ids, answers = zip(*self, strict=True)
        values: dict[str, Any] = {}
        for name in self.outputs:
            values[name] = np.concatenate([batch[name] for batch in answers]).T.tolist()
        if "probabilities" in values:
            by_class = zip(self.model.spellings, values["probabilities"], strict=True)
            values["probabilities"] = dict(by_class)
        carried = {name: [cell for batch in ids for cell in batch[name]] for name in ids[0]}
        return {"n_rows": self.n_rows, **values, "ids": carried}


def _while_wanted(batches: Iterable[Columns]) -> Iterator[Columns]:
    """Stop predicting once stdout takes no more, as after `| head`."""
    for batch in batches:
        yield batch
        if stdout_error():
            return
