"""Runs the driver's profiler with the probe that scripts/test has built."""

import functools
import json
import os

from driving import DRIVER, matchbench
from support import BUILD, OPEN_MPI_FLAGS, PROBE_ENV, run

WITH_PROBE = ["sh", "-c", '. "$0" && exec "$@"', PROBE_ENV, *DRIVER]
OUTCOMES = ["posted_hit", "posted_miss", "unexpected_hit", "unexpected_miss"]
PROFILED = BUILD / "ci/tests/profiled"


def mpirun(ranks, *words):
    return ["mpirun.openmpi", *OPEN_MPI_FLAGS, "-np", ranks, *words]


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
    result = drive("advise", folder, "--json", "-", *options)
    assert result.code == 0, result.err
    return json.loads(result.out)


def plant_times(folder):
    """Makes times follow from the real counts: 1 s for each entry, and 100 s for each message."""
    document = json.loads((folder / "profile.json").read_text())
    for process in document["processes"]:
        rows = process["communicators"]
        searches = [each for row in rows for each in row["searches"].values()]
        for each in searches:
            each["time_ns"] = each["items"] * 10**9
        messages = sum(sum(row["sizes"]) for row in rows)
        process["seconds"] = 100 * messages + sum(each["items"] for each in searches)
    (folder / "profile.json").write_text(json.dumps(document))
