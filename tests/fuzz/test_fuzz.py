"""Short seeded libFuzzer runs on the parsers of other people's input, under ASan and UBSan.

MATCHBENCH_FUZZ_RUNS=10000000 makes them long.
"""

import ctypes
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from matchbench.profiling.layout import find_constant, find_structure
from support import ROOT, run

# One worker compiles each target once.
pytestmark = [pytest.mark.xdist_group("fuzz"), pytest.mark.slow]

CLANG = ["clang", "-O1", "-gline-tables-only", "-std=c11", "-D_GNU_SOURCE"]
SANITIZERS = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
COMMAND_LINES = [
    "--count=2,8:64\n--size\n16KiB,1m\n--mode",
    "-fc900\n-m\n1:4K\nH\n--text\n--mode",
    "--real=0.5,1e1,1:8\n--choice\nTWO,27\n--flag=off,on",
    "--shape=4x4,2X2X2\n-t\n2:3,4\n--shape\n4,4,4\n--mode=yes\n--mode=0",
    "--cuont=3\n--\nrest",
]


def make_trace(*streams):
    """With no padding, so that most mutations land on something that is read."""
    header, chunk = find_structure("mb_trace_header_t"), find_structure("mb_trace_chunk_t")
    body = b"".join(
        bytes(chunk(number, ctypes.sizeof(chunk) + len(events), len(events))) + bytes(events)
        for number, events in enumerate(streams)
    )
    start = ctypes.sizeof(header)
    magic, version = find_constant("MB_TRACE_MAGIC").encode(), find_constant("MB_TRACE_VERSION")
    return bytes(header(magic, version, 1, 0, start, start + len(body))) + body


def list_traces():
    arrival, receive, cancel, hit, new_communicator = (
        find_constant(f"MB_EVENT_{name}")
        for name in ("ARRIVAL", "RECEIVE", "CANCEL", "HIT", "NEW_COMMUNICATOR")
    )
    source, tag, anything = 2, 4, 1  # as a trace encodes 1, 2 and -1
    expected = [receive, source, tag, receive, anything, anything, arrival | hit, source, tag]
    unexpected = [arrival, source, tag, receive | hit, anything, tag, 1]
    return [make_trace([*expected, cancel, 1, new_communicator], unexpected * 4)]


@dataclass(frozen=True)
class Target:
    sources: list[str]  # patterns
    seeds: list[bytes]
    runs: int
    fault: tuple[str, str, str]  # a file, a check in it, and what replaces that check
    symptom: str


TARGETS = {
    "options": Target(
        ["src/core/option*.c", "src/core/values.c", "src/osu/flags.c"],
        [line.encode() for line in COMMAND_LINES],
        20_000,
        ("src/core/option_values.c", "value.number > max", "false"),
        "a count keeps its limits",
    ),
    "trace": Target(
        ["src/trace/re*.c", "src/match/*.c"],
        list_traces(),
        5_000,
        ("src/trace/reader.c", "chunk.stream >= MB_TRACE_MAX_STREAMS", "false"),
        "out of bounds",
    ),
}


@dataclass(frozen=True)
class Fuzzer:
    target: Target
    objects: Path
    flags: list[str]

    def compile(self, folder, *words):
        result = run([*CLANG, *SANITIZERS, *self.flags, *words], cwd=folder)
        assert result.code == 0, result.err

    def run(self, folder, runs, replacement=None):
        """A `replacement` source stands in for the one of the same name."""
        parts = {path.stem: path for path in self.objects.glob("*.o")}
        if replacement:
            parts[replacement.stem] = replacement
        self.compile(folder, "-o", "fuzzer", *sorted(parts.values()), "-lm")
        (folder / "corpus").mkdir()
        for number, seed in enumerate(self.target.seeds):
            (folder / "corpus" / str(number)).write_bytes(seed)
        limits = ["-seed=1", f"-runs={runs}", "-max_len=400", "-timeout=20"]
        return run([folder / "fuzzer", *limits, "corpus"], cwd=folder, limit=120 + runs / 500)


@pytest.fixture(scope="module", params=TARGETS)
def fuzzer(request, tmp_path_factory):
    target = TARGETS[request.param]
    flags = [f"-I{ROOT / folder}" for folder in ("include", "src")]
    patterns = [f"tests/fuzz/fuzz_{request.param}.c", "src/core/status.c", *target.sources]
    made = Fuzzer(target, tmp_path_factory.mktemp(request.param), flags)
    made.compile(made.objects, "-c", *(path for glob in patterns for path in ROOT.glob(glob)))
    return made


def test_no_input_breaks_the_parser(fuzzer, tmp_path):
    runs = int(os.environ.get("MATCHBENCH_FUZZ_RUNS", fuzzer.target.runs))
    result = fuzzer.run(tmp_path, runs)
    assert result.code == 0, result.err[-4000:]
    assert f"Done {runs} runs" in result.err


def test_the_fuzzer_finds_a_planted_fault(fuzzer, tmp_path):
    name, check, replacement = fuzzer.target.fault
    text = (ROOT / name).read_text()
    assert text.count(check) == 1
    faulty = tmp_path / Path(name).name
    faulty.write_text(text.replace(check, replacement))
    result = fuzzer.run(tmp_path, fuzzer.target.runs, faulty)
    assert result.code != 0 and fuzzer.target.symptom in result.err, result.err[-4000:]
