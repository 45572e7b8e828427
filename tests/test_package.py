"""The package as a whole: the demo, start-up, extras, the direction of imports, and the names of classes."""

import ast
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import fermpilot as fp
from fermpilot import errors
from fermpilot.cli.main import COMMANDS

LAYERS = [
    "cli",
    "app",
    "papers",
    "report",
    "reactor",
    "simulation",
    "control",
    "planning",
    "analysis",
    "dynamics",
    "recipe",
    "models",
    "search",
    "tables",
]
FORBIDDEN = {("control", "recipe"), ("dynamics", "recipe")}


def imported_by(code, cwd=None):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=cwd, check=True)
    return set(result.stderr.split())


def test_the_demo_does_both_jobs_and_its_files_are_valid_input(cli):
    reports = cli("demo", "--json").json["reports"]
    pages = {name: Path(path).read_text(encoding="utf-8") for name, path in reports.items()}
    assert "Best recipe" in pages["recipe"]
    assert all("simulated" in pages[name].split("<h1>")[1].split("</h1>")[0] for name in ("model", "control", "plan"))
    folder = Path(reports["recipe"]).parent
    assert cli("optimize", folder / "iturin-runs.csv", "--json").json["runs"] == 10
    assert fp.load_model(folder / "simulated-model.json").feed_effect_proven


def test_importing_and_asking_for_help_load_no_numerical_library():
    loaded = imported_by("import fermpilot; from fermpilot.cli.main import main; main(['--help'])")
    assert loaded.isdisjoint({"numpy", "pandas", "pydantic", "rich"})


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


def parse_package(root):
    """Each module's syntax tree, by its dotted name."""
    paths = {".".join(path.relative_to(root.parent).with_suffix("").parts): path for path in sorted(root.rglob("*.py"))}
    return {name.removesuffix(".__init__"): ast.parse(path.read_bytes()) for name, path in paths.items()}


def names_imported(node):
    """Every dotted name imported under `node`, lazily or for types too, bar report/ in a `report` method."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            yield from (alias.name for alias in child.names)
        elif isinstance(child, ast.ImportFrom):
            assert child.level == 0, f"Write the relative import of {child.module} in full."
            yield from (f"{child.module}.{alias.name}" for alias in child.names)
        elif isinstance(node, ast.ClassDef) and isinstance(child, ast.FunctionDef) and child.name == "report":
            yield from (name for name in names_imported(child) if not name.startswith("fermpilot.report."))
        else:
            yield from names_imported(child)


def import_graph(modules):
    """The modules that each module imports."""
    graph = {}
    for module, tree in modules.items():
        homes = {name if name in modules else name.rpartition(".")[0] for name in names_imported(tree)}
        graph[module] = homes & modules.keys() - {module}
    return graph


def cycles(graph):
    """For each module that imports itself through others, the shortest way round."""
    found = {}
    for start in graph:
        paths, seen = [[start]], set()
        for path in paths:
            if start in graph[path[-1]]:
                found.setdefault(frozenset(path), " -> ".join([*path, start]))
                break
            paths += [[*path, module] for module in sorted(graph[path[-1]] - seen)]
            seen |= graph[path[-1]]
    return list(found.values())


def misdirected(graph):
    """Modules outside the layers lie below them all. The package's own `__init__` and `__main__` lie above."""

    def layer(module):
        return module.split(".")[1]

    def depth(module):
        return LAYERS.index(layer(module)) if layer(module) in LAYERS else len(LAYERS)

    return [
        f"{module} -> {imported}"
        for module in sorted(graph.keys() - {"fermpilot", "fermpilot.__main__"})
        for imported in sorted(graph[module] - {"fermpilot"})
        if depth(imported) < depth(module) or (layer(module), layer(imported)) in FORBIDDEN
    ]


def repeated_classes(modules):
    homes = defaultdict(list)
    for module, tree in modules.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(module)
    return {name: found for name, found in homes.items() if len(found) > 1}


@pytest.fixture(scope="module")
def modules():
    return parse_package(Path(fp.__file__).parent)


def test_there_is_no_import_cycle(modules):
    assert cycles(import_graph(modules)) == []


def test_imports_point_down(modules):
    assert misdirected(import_graph(modules)) == []


def test_no_public_class_name_is_defined_twice(modules):
    assert repeated_classes(modules) == {}


def test_those_checks_see_hidden_imports():
    sources = {
        "fermpilot.control.a": "if TYPE_CHECKING:\n from fermpilot.control import b\nclass Twice: ...",
        "fermpilot.control.b": "def late():\n import fermpilot.control.a\n from fermpilot.recipe.c import Twice",
        "fermpilot.recipe.c": "class Twice:\n def report(self):\n  from fermpilot.report.d import page",
        "fermpilot.report.d": "from fermpilot.recipe.c import Twice",
        "fermpilot.notes": "def report():\n from fermpilot.report.d import page",
    }
    modules = {name: ast.parse(source) for name, source in sources.items()}
    graph = import_graph(modules)
    assert cycles(graph) == ["fermpilot.control.a -> fermpilot.control.b -> fermpilot.control.a"]
    assert misdirected(graph) == ["fermpilot.control.b -> fermpilot.recipe.c", "fermpilot.notes -> fermpilot.report.d"]
    assert repeated_classes(modules) == {"Twice": ["fermpilot.control.a", "fermpilot.recipe.c"]}
