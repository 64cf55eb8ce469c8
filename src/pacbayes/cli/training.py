"""Opening a training table, and training on it."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import pacbayes
from pacbayes.cli import printing
from pacbayes.cli.failures import about

if TYPE_CHECKING:
    from pacbayes.io.tables import FileOptions, LabelledRows, Roles


@contextmanager
def open_table(
    data: str, roles: Roles, options: FileOptions, scheduler: str | None
) -> Iterator[LabelledRows]:
    """Yield the training table, whose rows stay on the cluster if there is a scheduler."""
    from pacbayes.io.tables import read_training

    with ExitStack() as stack:
        with printing.progress_bar("Reading"):
            if scheduler is None:
                table = read_training(data, roles, options)
            else:
                from pacbayes.io.cluster import open_partitions

                table = stack.enter_context(open_partitions(data, scheduler, roles, options))
        yield table


def train(model: Any, table: LabelledRows, title: str) -> None:
    """Fit a model under a progress bar, and record how its table was read."""
    with (
        about(table.name),
        printing.progress_bar(title),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", pacbayes.CertificateWarning)  # the certificate holds them
        model._fit(table.X, table.y, table.groups, notices=table.doubts)
    model.table_format_ = table.format.to_dict()
