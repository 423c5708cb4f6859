import errno
import importlib
import sys

import pytest
from numba.core import caching

from baserate._utils import jit

IMPORTS = "from baserate._utils.jit import callee, kernel\n"


def test_a_cached_kernel_follows_an_edit_to_its_callee_in_another_file(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    outer = "from inner_part import inner\n@kernel\ndef outer():\n    return inner()\n"
    (tmp_path / "outer_part.py").write_text(IMPORTS + outer)

    def run_anew(value):
        inner = f"@callee\ndef inner():\n    return {value}\n"
        (tmp_path / "inner_part.py").write_text(IMPORTS + inner)
        jit._fingerprint.cache_clear()
        importlib.invalidate_caches()
        kernel = importlib.import_module("outer_part").outer
        result = kernel(), bool(kernel.stats.cache_hits)
        del sys.modules["outer_part"], sys.modules["inner_part"]
        return result

    assert [run_anew(value) for value in (1, 1, 2)] == [(1, False), (1, True), (2, False)]


@pytest.fixture
def run_anew(tmp_path, monkeypatch):
    """Import a small kernel afresh, and give its result and whether it came from the cache."""
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "lone_part.py").write_text(IMPORTS + "@kernel\ndef seven():\n    return 7\n")

    def run():
        kernel = importlib.import_module("lone_part").seven
        result = kernel(), bool(kernel.stats.cache_hits)
        del sys.modules["lone_part"]
        return result

    return run


def test_a_kernel_runs_uncached_on_a_full_disk(run_anew, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(caching.IndexDataCacheFile, "_open_for_write", full)
        assert [run_anew(), run_anew()] == [(7, False), (7, False)]
    assert [run_anew(), run_anew()] == [(7, False), (7, True)]


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_cache_that_was_cut_short_is_written_again(run_anew, tmp_path, ending):
    run_anew()
    (stored,) = tmp_path.rglob(f"*.{ending}")
    stored.write_bytes(stored.read_bytes()[:40])
    results = [run_anew() for _ in range(3)]
    assert (results[0], results[-1]) == ((7, False), (7, True))
