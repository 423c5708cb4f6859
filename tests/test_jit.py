import importlib
import sys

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
