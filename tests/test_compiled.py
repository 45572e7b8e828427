import subprocess
import sys

HEAD = "from fermpilot._compiled import compiled\n"


def test_a_cached_kernel_follows_an_edit_to_another_file(tmp_path):
    (tmp_path / "outer.py").write_text(f"{HEAD}from inner import inner\n@compiled\ndef outer():\n    return inner()\n")
    for value in (1, 22):
        (tmp_path / "inner.py").write_text(f"{HEAD}@compiled\ndef inner():\n    return {value}\n")
        command = [sys.executable, "-c", "import outer; print(outer.outer())"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == str(value)
    assert list(tmp_path.rglob("outer*.nbi"))
