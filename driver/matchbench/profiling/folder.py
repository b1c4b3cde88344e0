"""A profile's folder: profile.json, and what the ranks wrote."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from matchbench.errors import InputError
from matchbench.files import read_text, write_atomically
from matchbench.profiling.profile import FROM_CALLS, OUTCOMES, Profile
from matchbench.profiling.raw import CALLS, read_by_name
from matchbench.reading.documents import build, pause_garbage_collection, read_document

FORMAT = 1
KIND = "matchbench profile"
MANIFEST = "profile.json"
RANKS = "ranks"
OUTPUT = "output.txt"  # the lines of the job's output that tell of a card or an error
EXCUSE = "unprofiled.txt"  # in which the preloaded library says why it recorded nothing


def holds_profile(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def save_profile(folder: Path, profile: Profile) -> None:
    marks = {"kind": KIND, "format": FORMAT}
    if profile.processes:
        marks["partial"] = bool(profile.why_partial)
    write_atomically(folder / MANIFEST, json.dumps(marks | asdict(profile)) + "\n")


def was_copied(folder: Path) -> bool:
    """Whether the ranks could not map their files there, and copied them from time to time."""
    return any(any((folder / name).glob("*.copied")) for name in (RANKS, CALLS))


def read_excuse(folder: Path) -> str:
    notes = (folder / name / EXCUSE for name in (RANKS, CALLS))
    return next((read_text(note) for note in notes if note.exists()), "")


def explain_emptiness(profile: Profile, folder: Path) -> str:
    if excuse := read_excuse(folder):
        return f"the program ran without a profile of {profile.library}, because {excuse}"
    return (
        "the command never started MPI, so there is no profile; if it did, its MPI is not a shared "
        "library, LD_PRELOAD did not reach it, or it cannot write the folder"
    )


def gather(profile: Profile, folder: Path) -> Profile:
    """With what the ranks wrote. A probe's counts are used only if it saw every process."""
    if excuse := read_excuse(folder):
        profile = replace(profile, why_some_unprofiled=f"a program was not profiled: {excuse}")
    counted, timed = read_by_name(folder / RANKS), read_by_name(folder / CALLS)
    if timed.keys() - counted.keys():
        why = f"some of the job did not run under pml {profile.pml}"
        processes = list(timed.values())
        return replace(
            profile, source=FROM_CALLS, why_no_probe=why, probe_kind="", processes=processes
        )
    processes = [
        replace(process, calls=timed[name].calls, timing=timed[name].timing)
        if name in timed
        else process
        for name, process in counted.items()
    ]
    return replace(profile, processes=processes)


def load_profile(folder: Path) -> Profile:
    path = folder / MANIFEST
    if not holds_profile(folder):
        raise InputError(f"{folder} holds no profile; matchbench profile --out DIR makes one")
    with pause_garbage_collection():
        profile = build(Profile, read_document(path, KIND, FORMAT), path)
    if not profile.processes:  # the profiler did not live to gather them
        profile = gather(profile, folder)
    if not profile.processes:
        raise InputError(f"{folder}: {explain_emptiness(profile, folder)}")
    outcomes = set(OUTCOMES if profile.was_probed else [])
    for process in profile.processes:
        is_whole = all(row.searches.keys() == outcomes for row in process.communicators)
        if not (is_whole and process.is_plausible):
            raise InputError(f"{path} is damaged: the counts of rank {process.rank} are not whole")
    return profile
