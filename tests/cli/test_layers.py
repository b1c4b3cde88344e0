"""Dependencies in the C sources point one way, and benchmarks see only the public harness."""

import graphlib
import os
import re
import shutil
import tomllib
from collections import defaultdict
from pathlib import Path

import pytest

from support import ROOT, STOCK, run

INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)


def list_benchmark_folders(root):
    folders = {path.parent.name for path in root.glob("*/CMakeLists.txt")}
    return sorted(folders - {"src", "tests"})


def list_includes(root, source):
    """The project's own files that a source includes, relative to the root."""
    top = root / source.relative_to(root).parts[0]
    for name in INCLUDE.findall(source.read_text()):
        for folder in (source.parent, top, root / "include", root / "src"):
            if (folder / name).is_file():
                yield os.path.relpath(folder / name, root)
                break


def find_trespasses(root):
    benchmarks = list_benchmark_folders(root)
    found = []
    for top in ["include", "src", "examples", *benchmarks]:
        for source in sorted((root / top).rglob("*.[ch]")):
            name = str(source.relative_to(root))
            for private in ["src/harness/", *(f"{folder}/" for folder in benchmarks)]:
                if not name.startswith(private):
                    included = list_includes(root, source)
                    found += [(name, header) for header in included if header.startswith(private)]
    lists = {folder: (root / folder / "CMakeLists.txt").read_text() for folder in benchmarks}
    for owner, text in lists.items():
        for library in re.findall(r"add_library\((\w+)\s", text):
            users = [folder for folder in lists if re.search(rf"\b{library}\b", lists[folder])]
            found += [(folder, library) for folder in users if folder != owner]
    return found


def copy_and_plant(copy, file, line):
    for top in ["include", "src", *list_benchmark_folders(ROOT)]:
        shutil.copytree(ROOT / top, copy / top)
    with (copy / file).open("a") as planted:
        print(line, file=planted)


def test_nothing_reaches_into_the_harness_or_another_benchmark():
    assert find_trespasses(ROOT) == []


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("src/halo/team.c", '#include "harness/common/job.h"'),
        ("miniapps/mini_cg.c", '#include "../src/harness/output/output.h"'),
        ("miniapps/mini_cg.c", '#include "../partitioned/partitioned.h"'),
        ("miniapps/CMakeLists.txt", "target_link_libraries(mini_cg PRIVATE mb_tagmatch)"),
    ],
)
def test_a_planted_trespass_is_found(tmp_path, file, line):
    copy_and_plant(tmp_path, file, line)
    ((culprit, _),) = find_trespasses(tmp_path)
    assert file.startswith(culprit)


def name_module(root, path):
    """x.c and x.h are one module, also where x.c includes a public header of its own name."""
    public = f"include/matchbench/{path.stem}.h"
    is_public = path.suffix == ".c" and public in list_includes(root, root / path)
    has_own_header = (root / path.with_suffix(".h")).exists()
    return str((Path(public) if is_public and not has_own_header else path).with_suffix(""))


def name_folder(_root, path):
    return str(path.parent)


def find_include_circle(root, name_part):
    """The modules or folders on one circle. Empty if there is none."""
    uses = defaultdict(set)
    for top in ["include", "src", *list_benchmark_folders(root)]:
        for source in sorted((root / top).rglob("*.[ch]")):
            user = name_part(root, source.relative_to(root))
            used = {name_part(root, Path(header)) for header in list_includes(root, source)}
            uses[user] |= used - {user}
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        return set(error.args[1])
    return set()


@pytest.mark.parametrize("name_part", [name_module, name_folder])
def test_no_includes_run_in_a_circle(name_part):
    assert find_include_circle(ROOT, name_part) == set()


@pytest.mark.parametrize(
    ("name_part", "file", "header", "on_the_circle"),
    [
        (name_module, "src/finepoints/sender.c", "finepoints/rounds.h", "src/finepoints/sender"),
        (name_module, "src/probe/ucx/engine.c", "probe/ucx/hooks.h", "src/probe/ucx/engine"),
        (name_module, "src/core/values.c", "matchbench/options.h", "include/matchbench/values"),
        (name_module, "miniapps/common/app.c", "common/block.h", "miniapps/common/app"),
        (name_folder, "src/probe/clock.c", "probe/ucx/state.h", "src/probe"),
        (name_folder, "src/harness/output/table.c", "harness/plan.h", "src/harness/output"),
    ],
)
def test_a_planted_circle_is_found(tmp_path, name_part, file, header, on_the_circle):
    copy_and_plant(tmp_path, file, f'#include "{header}"')
    assert on_the_circle in find_include_circle(tmp_path, name_part)


def test_the_wheel_carries_every_benchmark_folder():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    carried = project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    assert set(list_benchmark_folders(ROOT)) <= carried.keys()


def read_calls(library):
    """For each object file of the library, the others whose symbols it uses."""
    listing = run(["nm", "-APg", STOCK.build / library]).out
    symbols = re.findall(r"\[(.+)\]: (\S+) (\w)", listing)
    owners = {symbol: file for file, symbol, kind in symbols if kind != "U"}
    calls = {file: set() for file in owners.values()}
    for file, symbol, kind in symbols:
        if kind == "U" and symbol in owners:
            calls[file].add(owners[symbol])
    return calls


@pytest.mark.parametrize(
    ("library", "lower", "upper"),
    [
        ("src/harness/libmatchbench_harness.a", "output.c.o", "job.c.o"),
        ("src/libmatchbench_core.a", "status.c.o", "options.c.o"),
        ("src/finepoints/libfinepoints.a", "sender.c.o", "meeting.c.o"),
    ],
)
def test_a_library_has_no_cycle(library, lower, upper):
    calls = read_calls(library)
    graphlib.TopologicalSorter(calls).prepare()
    calls[lower].add(upper)
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(calls).prepare()
