import shutil

import numba
import pytest

from pacbayes._core.compiled import compiled


def double(number):
    return 2 * number


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert compiled()(double)(2) == 4
    return tmp_path


@pytest.mark.parametrize("damaged", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_mended(cache, damaged):
    (path,) = cache.rglob(damaged)
    path.write_bytes(path.read_bytes()[:30])
    first, second = compiled()(double), compiled()(double)
    assert (first(3), second(3)) == (6, 6)
    assert not first.stats.cache_hits
    assert second.stats.cache_hits


def test_a_cache_that_cannot_be_written_stops_nothing(cache):
    function = compiled()(double)
    (folder,) = cache.iterdir()
    shutil.rmtree(folder)
    folder.write_text("in the way")
    assert function(3) == 6
