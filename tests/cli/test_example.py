import runpy
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def test_the_example_goes_from_a_spreadsheet_to_a_verified_report(tmp_path, capsys):
    runpy.run_path(str(EXAMPLES / "spreadsheet_to_report.py"))["spreadsheet_to_report"](tmp_path)
    output = capsys.readouterr().out
    assert "Customer ID,prediction\nC2-0000," in output
    assert "Verified." in output
    assert "Monthly bill" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_gate_stops_a_model_that_is_poor_in_one_language(capfd):
    runpy.run_path(str(EXAMPLES / "ci_gate.py"), run_name="__main__")
    output = capfd.readouterr().out
    assert "The first candidate ships." in output
    assert "The second candidate is stopped, for: fr." in output
