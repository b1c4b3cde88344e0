"""What each process did in MPI: the calls, times and samples of every call site."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from matchbench.profiling.layout import find_constant
from matchbench.profiling.places import Place, PlaceFinder
from matchbench.profiling.profile import Process, Profile
from matchbench.profiling.times import Array, Times

LANGUAGES: list[str] = find_constant("MB_LANGUAGE_NAMES")
OTHER_TARGETS: int = find_constant("MB_OTHER_TARGETS")
ANY: int = find_constant("MB_ANY")
NUMBER_BITS = 32
SLACK_SECONDS = 1  # by which the clocks of one process may disagree


def add_up(groups: Array, values: Array, count: int) -> Array:
    """The sum of the values in each of `count` groups."""
    return np.bincount(groups, values, count).astype(float)


def pair(firsts: Array, seconds: Array) -> Array:
    """One key for each two numbers, of which the second is not negative."""
    return firsts.astype(np.int64) << NUMBER_BITS | seconds.astype(np.int64)


def look_up(keys: Array, wanted: Array) -> Array:
    """The position of each among the keys, or -1 where there is none."""
    if not len(keys):
        return np.full(len(wanted), -1)
    order = np.argsort(keys)
    found = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    return np.where(keys[found] == wanted, found, -1)


@dataclass(frozen=True)
class Flow:
    sender: int
    target: int | None  # None for other jobs' ranks, and for those past a thread's limit
    messages: int
    bytes: int


class Activity:
    """Its arrays have an element for each site, sample or process. `owners` give the process."""

    def __init__(self, profile: Profile, folder: Path) -> None:
        self.processes: list[Process] = [each for each in profile.processes if each.timing]
        timings = [process.timing for process in self.processes if process.timing]
        paths = [folder / timing.path for timing in timings]
        self.times = times = Times(paths)
        self.run_seconds = np.array([timing.seconds for timing in timings], dtype=float)
        self.tick_seconds = times.headers["tick_ns"] / 1e9
        self.threads: Array = times.headers["threads"]
        self.has_lost_records: Array = times.headers["lost_records"] > 0

        owners, sites = times.read("site")
        self.site_owners, self.sites = owners[sites["number"] > 0], sites[sites["number"] > 0]
        self.sample_owners, self.samples = times.read("sample")
        self.sample_sites = self.find_sites(self.sample_owners, self.samples["site"])
        self.untimed_ticks = self.sites["other_ticks"].astype(float)
        self.inside_ticks = times.headers["inside_ticks"].astype(float)
        self._add_unfinished_calls()
        self.ticks = self.sites["timed_ticks"] + self.untimed_ticks
        untimed_seconds = self.untimed_ticks * self.tick_seconds[self.site_owners]
        self.thread_seconds = self.sites["timed_ns"] / 1e9 + untimed_seconds
        names, self.site_functions = np.unique(self.sites["function"], return_inverse=True)
        self.function_names: list[str] = [name.decode(errors="replace") for name in names.tolist()]
        self._refuse_damage(np.array([timing.finished for timing in timings]))

    def find_sites(self, owners: Array, numbers: Array) -> Array:
        """The position of each, or -1 where there is none."""
        return look_up(pair(self.site_owners, self.sites["number"]), pair(owners, numbers))

    def _add_unfinished_calls(self) -> None:
        owners, threads = self.times.read("thread")
        sites = self.find_sites(owners, threads["site"])
        owners, threads, sites = owners[sites >= 0], threads[sites >= 0], sites[sites >= 0]
        entered_ns = threads["entered_tick_ns"] / 1 - self.times.headers["started_tick_ns"][owners]
        seconds = (self.run_seconds[owners] - entered_ns.clip(min=0) / 1e9).clip(min=0)
        ticks = np.round(seconds / self.tick_seconds[owners])
        np.add.at(self.untimed_ticks, sites, ticks)
        longest = np.zeros(len(self.processes))
        np.maximum.at(longest, owners, ticks)
        self.inside_ticks += longest

    def _refuse_damage(self, has_finished: Array) -> None:
        most = 2 * self.run_seconds + SLACK_SECONDS
        sampled = self.samples["count"] * self.tick_seconds[self.sample_owners]
        gaps = sum(self.sites[f"{why}_ticks"] / 1 for why in ("asleep", "long_asleep", "unseen"))
        longest = np.maximum(self.ticks, gaps) * self.tick_seconds[self.site_owners]
        is_named = np.array([name.startswith("MPI_") for name in self.function_names], dtype=bool)
        is_wrong = np.maximum(self.thread_seconds, longest) > most[self.site_owners]
        is_wrong |= self.sites["language"] >= len(LANGUAGES)
        self.times.refuse(self.site_owners[is_wrong])
        self.times.refuse(self.sample_owners[sampled > most[self.sample_owners]])
        # A kill can leave a record half written, and a full disk a sample without its site.
        is_orphan = (self.sample_sites < 0) & (self.samples["site"] > 0)
        unnamed = self.site_owners[~is_named[self.site_functions]]
        empty = self.times.list_owners_of_empty_chunks()
        for owners in (self.sample_owners[is_orphan], unnamed, empty):
            self.times.refuse(owners[(has_finished & ~self.has_lost_records)[owners]])
        self.times.refuse(np.flatnonzero(self.tick_seconds == 0))

    @cached_property
    def ranks(self) -> Array:
        return np.array([process.rank for process in self.processes])

    @cached_property
    def hosts(self) -> Array:
        """A number for each process's host."""
        return np.asarray(np.unique([each.host for each in self.processes], return_inverse=True)[1])

    @cached_property
    def clock_offsets(self) -> Array:
        """From each process's monotonic clock to nanoseconds since the first start of MPI."""
        headers = self.times.headers
        _, firsts = np.unique(self.hosts, return_index=True)
        offsets = headers["wall_offset_ns"].astype(np.int64)[firsts][self.hosts]
        return np.asarray(offsets - (offsets + headers["started_tick_ns"].astype(np.int64)).min())

    @cached_property
    def jobs(self) -> Array:
        """A number for each one's MPI_COMM_WORLD. A command may start several in turn."""
        starts = self.clock_offsets + self.times.headers["started_tick_ns"].astype(np.int64)
        turns: Counter[tuple[int, int]] = Counter()
        numbers: dict[tuple[int, int], int] = {}
        jobs = np.zeros(len(self.processes), dtype=np.int64)
        for at in np.argsort(starts).tolist():
            process = self.processes[at]
            turns[process.ranks, process.rank] += 1
            job = process.ranks, turns[process.ranks, process.rank]
            jobs[at] = numbers.setdefault(job, len(numbers))
        return jobs

    def find_peers(self, owners: Array, ranks: Array) -> Array:
        """The process with that rank in each owner's job, or -1."""
        return look_up(pair(self.jobs, self.ranks), pair(self.jobs[owners], ranks))

    def add_by_process(self, of_sites: Array) -> Array:
        return add_up(self.site_owners, of_sites, len(self.processes))

    @cached_property
    def mpi_seconds(self) -> Array:
        """Of each process, with at least one thread inside."""
        ticks = self.add_by_process(self.ticks)
        alone = np.divide(self.inside_ticks, ticks, out=np.ones_like(ticks), where=ticks > 0)
        seconds = self.add_by_process(self.thread_seconds) * alone.clip(max=1)
        return np.asarray(np.minimum(seconds, self.run_seconds))

    @cached_property
    def site_seconds(self) -> Array:
        """Threads that are inside together share that time, so these add up to mpi_seconds."""
        added = self.add_by_process(self.thread_seconds)
        scale = np.divide(self.mpi_seconds, added, out=np.zeros_like(added), where=added > 0)
        seconds: Array = self.thread_seconds * scale[self.site_owners]
        return seconds

    @cached_property
    def site_groups(self) -> Array:
        """The same number for the sites of one function and place, in all threads and processes."""
        places = self.sites["file"] + self.sites["offset"]
        _, numbers = np.unique(places, return_inverse=True)
        keys = numbers * len(self.function_names) + self.site_functions
        return np.asarray(np.unique(keys, return_inverse=True)[1])

    @cached_property
    def file_names(self) -> dict[int, str]:
        return self.times.name_files()

    @cached_property
    def _place_finder(self) -> PlaceFinder:
        return PlaceFinder(self.times.paths[0])

    def find_places(self, positions: list[int]) -> list[Place]:
        addresses = []
        for site in self.sites[positions]:
            path = self.file_names.get(int(site["file"]), "unknown")
            is_line = LANGUAGES[site["language"]] == "python"
            addresses.append(
                f"{path}:{site['offset']}" if is_line else f"{path}+{site['offset']:#x}"
            )
        return self._place_finder.find(addresses)

    def name_function(self, position: int) -> str:
        return self.function_names[int(self.site_functions[position])]

    @property
    def language(self) -> str:
        """From which most calls came."""
        calls = add_up(self.sites["language"], self.sites["calls"] / 1, len(LANGUAGES))
        return LANGUAGES[int(calls.argmax())]

    def list_heaviest_flows(self, most: int) -> tuple[list[Flow], int]:
        """By bytes, with the number of all pairs of ranks."""
        owners, records = self.times.read("traffic")
        has_sent = records["sent"]["count"] > 0
        owners, records = owners[has_sent], records[has_sent]
        pairs, groups = np.unique(pair(owners, records["target"]), return_inverse=True)
        messages, sizes = (
            add_up(groups, values / 1, len(pairs))
            for values in (records["sent"]["count"], records["bytes"])
        )
        flows = []
        for at in np.lexsort((-messages, -sizes))[:most]:
            owner, target = divmod(int(pairs[at]), 1 << NUMBER_BITS)
            known = None if target == OTHER_TARGETS else target
            flows.append(Flow(self.processes[owner].rank, known, int(messages[at]), int(sizes[at])))
        return flows, len(pairs)
