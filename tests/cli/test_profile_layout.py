"""The driver reads the layout of profiles from the C headers, and must agree with a compiler."""

import ctypes
import json
from dataclasses import asdict

from matchbench.profiling import layout
from matchbench.profiling.raw import read_processes
from support import ROOT, run

STRUCTURES = [
    "mb_calls_header_t",
    "mb_histogram_t",
    "mb_profile_header_t",
    "mb_profile_row_t",
    "mb_profile_searches_t",
    "mb_trace_header_t",
]
NUMBERS = ["MB_PROFILE_BLOCK", "MB_PROFILE_VERSION", "MB_QUEUE_POSTED", "MB_QUEUE_UNEXPECTED"]


def list_beliefs():
    """C expressions, each with the value that the driver expects of it."""
    beliefs = {name: layout.find_constant(name) for name in NUMBERS}
    for name in STRUCTURES:
        structure = layout.find_structure(name)
        beliefs[f"sizeof({name})"] = ctypes.sizeof(structure)
        for field, _ in structure._fields_:
            beliefs[f"offsetof({name}, {field})"] = getattr(structure, field).offset
            beliefs[f"sizeof((({name} *)0)->{field})"] = getattr(structure, field).size
    return beliefs


def ask_compiler(beliefs, source):
    lines = [f'#include "{ROOT / header}"' for header in layout.HEADERS]
    lines += [f'_Static_assert({text} == {value}, "{text}");' for text, value in beliefs.items()]
    source.write_text("\n".join(lines))
    return run(["cc", "-fsyntax-only", f"-I{ROOT}/include", f"-I{ROOT}/src", source])


def test_the_compiler_agrees_with_the_driver(tmp_path):
    beliefs = list_beliefs()
    result = ask_compiler(beliefs, tmp_path / "right.c")
    assert result.code == 0, result.err
    beliefs["offsetof(mb_profile_row_t, bytes)"] += 8
    assert "mb_profile_row_t, bytes" in ask_compiler(beliefs, tmp_path / "wrong.c").err


def test_files_of_format_1_read_as_they_did_when_they_were_written():
    stored = ROOT / "tests/data/profile-1"
    expected = json.loads((stored / "profile.json").read_text())["processes"]
    (process,) = read_processes(stored / "ranks")
    assert asdict(process) == expected[0] | {"calls": None, "timing": None}
