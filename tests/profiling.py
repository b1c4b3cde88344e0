"""Runs the driver's profiler with the probe that scripts/test has built."""

import json

from driving import DRIVER, DRIVER_ENV
from support import BUILD, OPEN_MPI_FLAGS, PROBE_ENV, run

WITH_PROBE = ["sh", "-c", '. "$0" && exec "$@"', PROBE_ENV, *DRIVER]
OUTCOMES = ["posted_hit", "posted_miss", "unexpected_hit", "unexpected_miss"]
PROFILED = BUILD / "ci/tests/profiled"


def mpirun(ranks, *words):
    return ["mpirun.openmpi", *OPEN_MPI_FLAGS, "-np", ranks, *words]


def drive(*words, env=None, cwd=None):
    return run([*WITH_PROBE, *words], DRIVER_ENV | (env or {}), 400, cwd)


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
    result = drive("advise", folder, "--json", "-", *options)
    assert result.code == 0, result.err
    return json.loads(result.out)
