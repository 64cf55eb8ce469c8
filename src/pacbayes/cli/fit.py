"""`pacbayes fit`."""

from __future__ import annotations

import shlex
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click

import pacbayes
from pacbayes._core.extras import require
from pacbayes.cli import printing
from pacbayes.cli.failures import prompt_interrupts
from pacbayes.cli.methods import AUTO, KERNEL_METHODS, METHODS, make_estimator
from pacbayes.cli.options import (
    TableCommand,
    as_flags,
    delta_option,
    jobs_option,
    json_option,
    scheduler_option,
    seed_option,
)
from pacbayes.cli.outputs import check_outputs, refuse_table_name, writing
from pacbayes.cli.training import open_table, train

if TYPE_CHECKING:
    from pacbayes.io.tables import FileOptions, LabelledRows

_COLUMNS_LISTED_SINGLY = 30


@click.command(cls=TableCommand, short_help="Train a classifier on a table, and certify it.")
@click.argument("data")
@click.option(
    "--target", metavar="COLUMN", help="The column of labels: its name, its position, or last."
)
@click.option("-o", "--output", metavar="FILE", help="Save the model, such as model.pbm.")
@click.option("--report", metavar="FILE", help="Write the certificate as a web page.")
@click.option(
    "--method",
    type=click.Choice(["auto", *METHODS], case_sensitive=False),
    default="auto",
    metavar="METHOD",
    help=f"One of {', '.join(METHODS)}, or auto: the default, which is {AUTO} in this release.",
)
@click.option(
    "--kernel",
    type=click.Choice(["rbf", "linear", "poly", "stumps"]),
    help="For the pbgd methods; rbf by default.",
)
@delta_option
@seed_option
@click.option(
    "--group",
    metavar="COLUMN",
    help="The patient, customer or other source, where one gives several rows.",
)
@click.option("--drop", multiple=True, metavar="COLUMN", help="Leave this column out.")
@click.option(
    "--keep",
    multiple=True,
    metavar="COLUMN",
    help="Use it though it looks like an id or free text.",
)
@click.option("--text", multiple=True, metavar="COLUMN", help="Read it as categories.")
@click.option(
    "--exact-labels", is_flag=True, help="Do not merge labels that differ by case, or as 1 and 1.0."
)
@jobs_option
@scheduler_option
@json_option
def fit(
    data: str,
    output: str | None,
    report: str | None,
    method: str,
    kernel: str | None,
    delta: float,
    seed: int,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
    options: FileOptions,
    **roles: Any,
) -> None:
    """Train a classifier on DATA, and print a guarantee on its error.

    DATA is CSV or TSV (also packed, or - for standard input), xlsx, Parquet (also a quoted pattern
    of parts) or LIBSVM text. Give raw values: gaps, text and scaling are handled here.
    """
    if kernel and method not in KERNEL_METHODS:
        raise click.UsageError(f"--kernel needs --method {', '.join(KERNEL_METHODS)}.")
    from pacbayes.io.tables import Roles
    from pacbayes.io.tables.source import expand

    check_outputs({"-o": output, "--report": report}, expand(data))
    refuse_table_name("-o", output)
    refuse_table_name("--report", report)
    if report:
        require("jinja2", "plot", "--report")
    settings = {"kernel": kernel} if kernel else {}

    with prompt_interrupts(), open_table(data, Roles(**roles), options, scheduler) as table:
        _tell_how_read(table)
        model = make_estimator(method, delta=delta, random_state=seed, n_jobs=jobs, **settings)
        train(model, table, "Training")
    certificate = model.certificate_
    if output:
        with writing(output):
            pacbayes.save(model, output)
    if report:
        command = ["pacbayes", "verify", output or "MODEL", "DATA" if data == "-" else data]
        with writing(report):
            pacbayes.report.write_report(
                certificate,
                report,
                data_name=table.name,
                columns=table.accounts,
                notes=table.remarks + ([] if output else ["The model was not saved (-o)."]),
                verify_command=shlex.join([*command, *as_flags(options), "--refit"]),
            )

    if as_json:
        printing.json_result(certificate.to_dict())
    else:
        printing.status()
        printing.result(str(certificate))
    printing.certificate_notices(certificate.notices, as_json)
    printing.status(f"Saved the model to {output}." if output else "Not saved: -o FILE does that.")
    if report:
        printing.status(f"Wrote the report to {report}.")


def _tell_how_read(table: LabelledRows) -> None:
    from pacbayes.io.tables.errors import count

    unlabelled = f"{table.n_unlabelled:,} more" if table.n_unlabelled else "none"
    printing.status(f"Read {table.name}: {count(table.n_rows, 'row')}; {unlabelled} had no label.")
    printing.status(printing.aligned(_abridged(table.accounts)))
    printing.notices(table.remarks)


def _abridged(accounts: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Return each column's account. In a wide table, a run of columns read alike shares a line."""
    accounts = [(name if len(name) <= 40 else f"{name[:39]}…", how) for name, how in accounts]
    if len(accounts) <= _COLUMNS_LISTED_SINGLY:
        return accounts
    lines = []
    for how, members in groupby(accounts, key=lambda account: account[1]):
        run = list(members)
        if len(run) > 2 and not how.startswith("ignored"):
            run = [(f"{run[0][0]} to {run[-1][0]}", f"{how} ({len(run):,} columns)")]
        lines += run
    return lines
