"""Builds each preset and probe when a test first uses it, and at most once in a run."""

import fcntl
import functools
import os
import re
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
QUICK = "MATCHBENCH_TEST_QUICK" in os.environ
QUICK_PARTS = {"ci", "ob1"}
# What scripts/build-for-tests makes, by its place in BUILD. The first place that fits counts.
PLACES = {
    "ci/probe/ucx": "ucx",
    "ci/probe": "ob1",
    "ci": "ci",
    "sanitize": "sanitize",
    "mpich": "mpich",
}
PLACE_PATTERN = re.compile(rf"{re.escape(str(BUILD))}/({'|'.join(PLACES)})\b")
BUILDING_COMMANDS = {
    "build",
    "fingerprint",
    "run",
    "explain",
    "submit",
    "profile",
    "advise",
    "train",
}
RUN_ID = os.environ.get("PYTEST_XDIST_TESTRUNUID") or uuid.uuid4().hex


@contextmanager
def locked(path):
    """Keeps the tests of other workers out."""
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@functools.cache
def _try_to_build(part):
    """Returns the output of a failed build. Workers share the outcome through a file."""
    (BUILD / "logs").mkdir(parents=True, exist_ok=True)
    log, outcome = BUILD / f"logs/{part}.log", BUILD / f"logs/{part}.outcome"
    with locked(BUILD / f"logs/{part}.lock"):
        if not (outcome.exists() and outcome.read_text().startswith(RUN_ID)):
            with log.open("w") as file:
                command = [ROOT / "scripts/build-for-tests", part]
                done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
            outcome.write_text(f"{RUN_ID} {'failed' if done.returncode else 'built'}")
        if outcome.read_text().endswith("built"):
            return None
        return log.read_text(errors="replace")


def require(*parts):
    """For a test that uses a preset or a probe without naming its path to support.run."""
    if QUICK and not QUICK_PARTS.issuperset(parts):
        pytest.skip("needs more than the quick run builds")
    for part in parts:
        if (output := _try_to_build(part)) is not None:
            pytest.fail(f"{part} did not build:\n{output[-6000:]}", pytrace=False)


def _find_drivers_parts(words):
    """The driver chooses among the builds on offer by the MPIs and probes that its study names."""
    if not BUILDING_COMMANDS.intersection(words):
        return set()
    studies = [Path(word) for word in words if word.endswith(".toml")]
    studies += [path for path in ROOT.glob("studies/*.toml") if path.stem in words]
    texts = [study.read_text(errors="replace") for study in studies if study.is_file()]
    text = " ".join(words + texts)
    parts = {"ci", "ob1"}
    if "mpich" in text:
        parts.add("mpich")
    if re.search(r"probe *= *.ucx", text) or "build" in words:
        parts.add("ucx")
    return parts


def prepare(words, env):
    """Builds what a command or its variables name, and returns the variables to run it with."""
    env = dict(env)
    on_offer = env.pop("MATCHBENCH_BUILD", "").split(":")
    text = " ".join([*words, *map(str, env.values())])
    parts = {PLACES[place] for place in PLACE_PATTERN.findall(text)}
    if any(map(PLACE_PATTERN.match, on_offer)):
        parts |= _find_drivers_parts(words)
    require(*sorted(parts))
    # A preset that was not brought up to date may be stale or absent, so it is not offered.
    unbuilt = {str(BUILD / part) for part in PLACES.values() if part not in parts}
    if offered := ":".join(tree for tree in on_offer if tree not in unbuilt):
        env["MATCHBENCH_BUILD"] = offered
    return env
