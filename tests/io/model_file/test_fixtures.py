"""Files that earlier releases wrote must open, predict as they did, and verify."""

import json

import pytest

from pacbayes import Certificate, __version__, load, verify
from tests.fixtures.write_models import FIXTURES, TRAINERS, read_data, read_outputs


def test_this_release_has_a_file_for_each_method():
    assert {path.stem for path in (FIXTURES / __version__).glob("*.pbm")} == TRAINERS.keys()


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*.pbm")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_saved_model_still_works(path):
    X, y = read_data(path.parent, path.stem)
    recorded = json.loads((path.parent / "predictions.json").read_text())[path.stem]
    model = load(path)
    assert model.predict(X).tolist() == recorded
    result = verify(model, X, y)
    assert result.ok, str(result)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*/bare.json")), ids=lambda p: p.parent.name)
def test_a_saved_certificate_still_verifies(path):
    y, scores, by = read_outputs(path.parent)
    result = verify(Certificate.from_json(path.read_text()), scores, y, by=by)
    assert result.ok, str(result)
