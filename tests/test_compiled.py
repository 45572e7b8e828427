import subprocess
import sys

HEAD = "from fermpilot._compiled import compiled\n"


def test_a_cached_kernel_follows_an_edit_to_another_file(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    (package := tmp_path / "kernels").mkdir()
    (package / "outer.py").write_text(f"{HEAD}from kernels.inner import f\n@compiled\ndef g():\n    return f()\n")
    for value in (1, 22):
        (package / "inner.py").write_text(f"{HEAD}@compiled\ndef f():\n    return {value}\n")
        command = [sys.executable, "-c", "from kernels.outer import g; print(g())"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == str(value)
    assert list(package.rglob("outer*.nbi"))
