import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pacbayes.io.tables import TableError, write_table

FORMULAS = ["=1+1", "@SUM(A1)", "+cmd|' /C calc'!A0", "-2+3", " =A1", "\t=A1"]
HARMLESS = ["+", "-", "-1", "+1", "-2.5e3", "<=50K", "a,b", 'say "hi"', "007", "é"]


def written(name, *batches):
    stream = io.BytesIO()
    n_defused = write_table(stream, name, batches)
    stream.seek(0)
    return stream, n_defused


def test_csv_holds_no_live_formula_and_changes_nothing_else():
    stream, n_defused = written("a.csv", {"=h": FORMULAS}, {"=h": HARMLESS})
    cells = [cell for [cell] in csv.reader(io.TextIOWrapper(stream, "utf-8"))]
    assert cells == ["'=h", *(f"'{cell}" for cell in FORMULAS), *HARMLESS]
    assert n_defused == len(FORMULAS) + 1


def test_a_formula_after_a_semicolon_stays_inside_quotes():
    assert written("a.csv", {"h": ["a;=1+1"]})[0].read() == b'h\n"a;=1+1"\n'


def test_a_workbook_holds_text_only():
    stream, _ = written("a.xlsx", {"h": [*FORMULAS, "\x1b"]})
    cells = openpyxl.load_workbook(stream).active["A"]
    assert [cell.value for cell in cells] == ["h", *FORMULAS, "\\x1b"]
    assert {cell.data_type for cell in cells} == {"s"}


@pytest.mark.parametrize(
    ("name", "reader"),
    [
        ("a.TSV", lambda stream: pd.read_csv(stream, sep="\t", dtype=str)),
        ("a.csv.gz", lambda stream: pd.read_csv(stream, compression="gzip", dtype=str)),
        ("a.parquet", pd.read_parquet),
    ],
)
def test_the_name_chooses_the_format(name, reader):
    batch = {"id": HARMLESS, "prediction": HARMLESS[::-1]}
    frame = reader(written(name, batch, batch)[0])
    assert frame.to_dict("list") == {key: cells * 2 for key, cells in batch.items()}


def test_a_terminal_gets_no_control_characters():
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    stream = Terminal()
    write_table(stream, "stdout", [{"h": ["\x1b[2J"]}])
    assert stream.getvalue() == b"h\n\\x1b[2J\n"


@pytest.mark.parametrize(
    ("name", "reader"),
    [
        ("a.csv.gz", lambda stream: pd.read_csv(stream, compression="gzip")),
        ("a.json", pd.read_json),
        ("a.jsonl.gz", lambda stream: pd.read_json(stream, lines=True, compression="gzip")),
        ("a.xlsx", lambda stream: pd.read_excel(stream, engine="openpyxl")),
        ("a.parquet", pd.read_parquet),
        ("tmp.Ab3dEf6hIj", pd.read_csv),
    ],
)
def test_numbers_are_written_as_numbers(name, reader):
    batch = {"label": ["a", "b", "c"], "p": np.array([-0.25, np.nan, 2.0**-20])}
    frame = reader(written(name, batch, batch)[0])
    assert frame["label"].tolist() == batch["label"] * 2
    np.testing.assert_allclose(frame["p"], np.tile(batch["p"], 2), rtol=1e-12)


@pytest.mark.parametrize("name", ["a.xls", "a.feather", "a.xlsx.gz", "a.csv.xz"])
def test_a_format_that_cannot_be_written_is_refused(name):
    with pytest.raises(TableError, match="cannot be written"):
        written(name, {"h": ["a"]})


def test_a_cell_too_long_for_a_sheet_is_refused():
    with pytest.raises(TableError, match="32,767 characters"):
        written("a.xlsx", {"h": ["a" * 32_768]})
