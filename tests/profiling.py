"""Runs the driver's profiler with the probe that scripts/test has built."""

import functools
import json
import os

from driving import DRIVER, matchbench, unpack
from support import BUILD, OPEN_MPI_FLAGS, PROBE_ENV, ROOT, run

WITH_PROBE = ["sh", "-c", '. "$0" && exec "$@"', PROBE_ENV, *DRIVER]
OUTCOMES = ["posted_hit", "posted_miss", "unexpected_hit", "unexpected_miss"]
PROFILED = BUILD / "ci/tests/profiled"
SAMPLED = {build: BUILD / build / "tests/sampled" for build in ("ci", "mpich")}


def mpirun(ranks, *words):
    return ["mpirun.openmpi", *OPEN_MPI_FLAGS, "-np", ranks, *words]


def launch(program, build, ranks, *arguments):
    launcher = mpirun(ranks) if build == "ci" else ["mpirun.mpich", "-np", ranks]
    return [*launcher, BUILD / build / "tests" / program, *arguments]


launch_sampled = functools.partial(launch, "sampled")


def find_line(name, program="sampled"):
    """Of the call in that program that a comment names so."""
    lines = (ROOT / f"tests/mpi/{program}.c").read_text().splitlines()
    (number,) = (at for at, line in enumerate(lines, 1) if line.endswith(f"/* {name} */"))
    return f"{program}.c:{number}"


@functools.cache
def find_probe_variables(probe_script=PROBE_ENV):
    """What sourcing the probe's script adds to the environment."""
    before, after = (
        set(run(["sh", "-c", '. "$0" && env -0', script]).out.split("\0"))
        for script in (os.devnull, probe_script)
    )
    return dict(entry.split("=", 1) for entry in after - before)


def drive(*words, env=None, cwd=None):
    return matchbench(*words, env=find_probe_variables() | (env or {}), cwd=cwd)


def profile(folder, command, *options, **settings):
    """The result, and the profile as it was stored."""
    result = drive("profile", "--out", folder, *options, "--", *command, **settings)
    return result, json.loads((folder / "profile.json").read_text())


def find_row(process, name):
    (row,) = (row for row in process["communicators"] if row["name"] == name)
    return row


def replay(folder, process, *options):
    words = [BUILD / "sanitize/bin/match_sim", "--trace", folder / process["trace"], "--trials", 1]
    result = run([*words, "--json", "-", *options])
    assert result.code == 0, result.err
    return result.cases


def advise(folder, *options):
    result = drive("advise", folder, *options, "--json", "-")
    assert result.code == 0, result.err
    return json.loads(result.out)


def unpack_profile(name, folder):
    """One of the real profiles that test_stored_timings.py describes."""
    return unpack(ROOT / "tests/data/timings/advice.tar.xz", folder) / name
