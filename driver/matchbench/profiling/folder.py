"""A profile's folder: profile.json, and what the ranks wrote."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from matchbench.errors import InputError
from matchbench.files import write_atomically
from matchbench.profiling.profile import BINS, OUTCOMES, Profile
from matchbench.profiling.raw import read_processes
from matchbench.reading.documents import build, pause_garbage_collection, read_document

FORMAT = 1
KIND = "matchbench profile"
MANIFEST = "profile.json"
RANKS = "ranks"


def holds_profile(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def save_profile(folder: Path, profile: Profile) -> None:
    marks = {"kind": KIND, "format": FORMAT}
    if profile.processes:
        marks["partial"] = bool(profile.why_partial)
    write_atomically(folder / MANIFEST, json.dumps(marks | asdict(profile)) + "\n")


def explain_emptiness(profile: Profile) -> str:
    return (
        "the command never started MPI, so there is no profile; if it did, it does not use "
        f"{profile.library} as a shared library (see --mpicc and --pmpi), "
        "or cannot write the folder"
    )


def load_profile(folder: Path) -> Profile:
    path = folder / MANIFEST
    if not holds_profile(folder):
        raise InputError(f"{folder} holds no profile; matchbench profile --out DIR makes one")
    with pause_garbage_collection():
        profile = build(Profile, read_document(path, KIND, FORMAT), path)
    if not profile.processes:  # the profiler did not live to gather them
        profile = replace(profile, processes=read_processes(folder / RANKS))
    if not profile.processes:
        raise InputError(f"{folder}: {explain_emptiness(profile)}")
    outcomes = set(OUTCOMES if profile.was_probed else [])
    for row in profile.rows:
        histograms = [row.sizes, *(searches.depths for searches in row.searches.values())]
        if set(row.searches) != outcomes or any(len(bins) != BINS for bins in histograms):
            raise InputError(f"{path} is damaged: the counts of {row.label} are not whole")
    return profile
