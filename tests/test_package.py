"""The package as a whole: the demo, start-up, extras, and the direction of imports."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import fermpilot as fp
from fermpilot import errors
from fermpilot.cli.main import COMMANDS
from fermpilot.data import ITURIN

LAYERS = [
    "cli",
    "app",
    "papers",
    "report",
    "reactor",
    "simulation",
    "control",
    "dynamics",
    "recipe",
    "models",
    "search",
    "tables",
]


def imported_by(code, cwd=None):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=cwd, check=True)
    return set(result.stderr.split())


def test_the_demo_does_both_jobs_and_its_files_are_valid_input(cli):
    reports = cli("demo", "--json").json["reports"]
    pages = {name: Path(path).read_text(encoding="utf-8") for name, path in reports.items()}
    assert "Best recipe" in pages["recipe"]
    assert all(
        "simulated" in pages[name].split("<h1>")[1].split("</h1>")[0] for name in ("model", "control", "campaign")
    )
    folder = Path(reports["recipe"]).parent
    assert cli("optimize", folder / "iturin-runs.csv", "--json").json["runs"] == 10
    assert fp.load_model(folder / "simulated-model.json").feed_effect_proven


def test_importing_and_asking_for_help_load_no_numerical_library():
    loaded = imported_by("import fermpilot; from fermpilot.cli.main import main; main(['--help'])")
    assert loaded.isdisjoint({"numpy", "pandas", "pydantic", "rich"})


def test_optimize_loads_none_of_the_slow_libraries(tmp_path):
    runs = str(ITURIN / "design_runs.csv")
    loaded = imported_by(f"from fermpilot.cli.main import main; main(['optimize', {runs!r}])", tmp_path)
    assert loaded.isdisjoint({"numba", "scipy.stats", "plotly", "sklearn"})


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(cli, command):
    result = cli(command, "--help")
    assert (result.code, result.out.split()[:3]) == (0, ["Usage:", "fermpilot", command])


@pytest.mark.parametrize(("command", "extra"), [("app", "app"), ("twin", "opcua")])
def test_a_missing_extra_is_named_with_its_install_command(cli, monkeypatch, command, extra):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    result = cli(command)
    assert result.code == 2
    assert f'pip install ".[{extra}]"' in result.err


def test_every_public_name_is_there():
    assert [getattr(fp, name).__name__ for name in fp.__all__] == fp.__all__


def test_imports_point_down():
    root, upward = Path(fp.__file__).parent, []
    for rank, layer in enumerate(LAYERS):
        for path in (root / layer).rglob("*.py"):
            nodes = [node for node in ast.parse(path.read_bytes()).body if isinstance(node, ast.ImportFrom)]
            packages = [node.module.split(".")[1] for node in nodes if node.module.startswith("fermpilot.")]
            upward += [(path.name, package) for package in packages if package in LAYERS[:rank]]
    assert upward == []
