"""The driver's own rules: imports point one way, and it knows no benchmark by name."""

import ast
import json
import re
import sys

import pytest

from builds import require
from driving import DRIVER_ENV
from support import BUILD, ROOT, run

PACKAGE = ROOT / "driver/matchbench"
# Each may import only those before it. Modules beside them, such as errors.py, come first of all.
LAYERS = [
    "reading",
    "analysis",
    "watching",
    "schedulers",
    "stacks",
    "instruments",
    "running",
    "profiling",
    "advising",
    "explaining",
    "reporting",
    "commands",
]
# The tables that map other suites' tests and old records onto ours.
MAY_NAME_BENCHMARKS = {"reading/osu.py", "reading/old_records.py"}


def find_upward_imports(layer, text):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    imported = set()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom):
            imported |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
    ours = {name.split(".")[1] for name in imported if name.startswith("matchbench.")}
    return ours & set(LAYERS) - set(allowed)


def test_imports_point_one_way():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)
    for path in PACKAGE.glob("*/*.py"):
        assert not find_upward_imports(path.parent.name, path.read_text()), path
    planted = "def f():\n    from matchbench.reporting import page"
    assert find_upward_imports("profiling", planted) == {"reporting"}


def test_no_file_names_a_benchmark():
    require("ci")
    manifest = json.loads((BUILD / "ci/share/matchbench/build.json").read_text())
    names = {*manifest["programs"], *manifest["left_out"]}
    prefixes = {f"{name.partition('_')[0]}_" for name in names if "_" in name}
    pattern = re.compile(rf"\b({'|'.join(names)})\b|\"({'|'.join(prefixes)})[\"{{]")
    files = (path for path in PACKAGE.rglob("*") if path.is_file() and path.suffix != ".pyc")
    naming = {str(path.relative_to(PACKAGE)) for path in files if pattern.search(path.read_text())}
    assert naming == MAY_NAME_BENCHMARKS


def list_back_end_names(text):
    """The strings in that source which are an instrument's name, or belong to one scheduler."""
    strings = (node.value for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Constant))
    name = re.compile(r"ob1|ucx|pmpi|srun|sbatch|(SLURM|PBS|LSB|SGE|FLUX)_\w*")
    return {each for each in strings if isinstance(each, str) and name.fullmatch(each)}


def test_only_its_own_module_knows_a_back_end_by_name():
    naming = {}
    for path in PACKAGE.rglob("*.py"):
        text = path.read_text()
        if path.parent.name not in ("instruments", "schedulers"):
            assert not re.search(r"instruments\.(ob1|ucx|pmpi)|schedulers\.(?!interface)", text)
            if names := list_back_end_names(text):
                naming[str(path.relative_to(PACKAGE))] = names
    assert naming == {
        "analysis/card.py": {"ucx"},  # the offload analysis is about UCX
        "cli.py": {"ucx"},  # what the options --ucx and --ucx-source stand for
        "profiling/profile.py": {"ob1", "pmpi"},  # values of the stored format
    }
    assert list_back_end_names('if kind == "ob1": env["SLURM_JOB_ID"]') == {"ob1", "SLURM_JOB_ID"}


@pytest.mark.parametrize("words", [["--help"], ["run", "--help"]])
def test_help_imports_no_heavy_library(words):
    result = run([sys.executable, "-X", "importtime", "-m", "matchbench", *words], DRIVER_ENV)
    imported = {line.split("|")[-1].strip() for line in result.err.splitlines()}
    assert result.code == 0 and "argparse" in imported
    assert not imported & {"numpy", "scipy", "pydantic", "bs4", "matplotlib", "jinja2", "tqdm"}
