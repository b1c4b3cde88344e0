"""Dependencies in the C sources point one way, and benchmarks see only the public harness."""

import graphlib
import os
import re
import shutil
import tomllib

import pytest

from support import ROOT, STOCK, run

INCLUDE = re.compile(r'^\s*#\s*include\s*["<](.+?)[">]', re.MULTILINE)


def list_benchmark_folders(root):
    folders = {path.parent.name for path in root.glob("*/CMakeLists.txt")}
    return sorted(folders - {"src", "tests"})


def list_includes(root, source):
    """The project's own files that a source includes, relative to the root."""
    for name in INCLUDE.findall(source.read_text()):
        for folder in (source.parent, root / "include", root / "src"):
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


def test_nothing_reaches_into_the_harness_or_another_benchmark():
    assert find_trespasses(ROOT) == []


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("src/halo/team.c", '#include "harness/job.h"'),
        ("miniapps/mini_cg.c", '#include "../src/harness/output/output.h"'),
        ("miniapps/mini_cg.c", '#include "../partitioned/partitioned.h"'),
        ("miniapps/CMakeLists.txt", "target_link_libraries(mini_cg PRIVATE mb_tagmatch)"),
    ],
)
def test_a_planted_trespass_is_found(tmp_path, file, line):
    for top in ["include", "src", *list_benchmark_folders(ROOT)]:
        shutil.copytree(ROOT / top, tmp_path / top)
    with (tmp_path / file).open("a") as planted:
        print(line, file=planted)
    ((culprit, _),) = find_trespasses(tmp_path)
    assert file.startswith(culprit)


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
        ("src/finepoints/libfinepoints.a", "sender.c.o", "meeting.c.o"),
    ],
)
def test_a_library_has_no_cycle(library, lower, upper):
    calls = read_calls(library)
    graphlib.TopologicalSorter(calls).prepare()
    calls[lower].add(upper)
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(calls).prepare()
