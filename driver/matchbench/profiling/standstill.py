"""Where each thread of an unfinished job stood when it was last seen, and what it had open."""

import enum
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from matchbench.profiling.activity import ANY, NUMBER_BITS, OTHER_TARGETS, Activity, pair
from matchbench.profiling.layout import find_constant
from matchbench.profiling.times import Array
from matchbench.profiling.unmatched import Sums, make_envelope, split_envelope

ANYONE, UNKNOWN = -2, -1  # in place of a process
MOST_AWAITED: int = find_constant("MB_MOST_AWAITED")
COMPLETING = re.compile(r"MPI_(Wait|Test)(all|any|some)?")
POLLING = re.compile(r"MPI_(Test(all|any|some)?|Im?probe|Request_get_status.*|Parrived|Win_test)")


class Kind(enum.IntEnum):
    SEND = find_constant("MB_REQUEST_SEND")
    RECEIVE = find_constant("MB_REQUEST_RECEIVE")
    PROBE = find_constant("MB_REQUEST_PROBE")
    COLLECTIVE = find_constant("MB_REQUEST_COLLECTIVE")


@dataclass(frozen=True, eq=False)
class Operation:
    kind: Kind
    process: int
    peer: int  # a process, ANYONE or UNKNOWN
    group: int
    tag: int  # or ANY, or a collective's number
    site: int  # a position in the activity
    handle: int = 0
    is_counted: bool = True  # a blocking call counts for its channel only when it returns

    @property
    def envelope(self) -> int:
        return make_envelope(self.group, self.tag)


@dataclass(frozen=True)
class Thread:
    process: int
    site: int  # of its latest call, or -1
    function: str
    is_waiting: bool  # inside that call, or making it again and again in vain
    stalled_seconds: float
    longest_pause_seconds: float  # before that
    awaited: list[Operation]  # empty where it is not known


@dataclass(frozen=True)
class Member:
    """Of a communicator."""

    process: int
    collectives: int
    recent: dict[int, tuple[int, int]]  # the site and the root of its latest, by their numbers


@dataclass(frozen=True)
class Communicator:
    name: str
    site: int  # that made it
    size: int  # of one side
    members: list[Member]


@dataclass(frozen=True)
class Channel:
    unreceived: Sums
    latest: list[tuple[int, int]]  # the envelope and the site of its sender's last sends


class Standstill:
    def __init__(self, activity: Activity) -> None:
        self.activity = activity
        headers = activity.times.headers
        self._alive_ns = headers["alive_ns"].astype(np.int64)
        self.last_seen: Array = (self._alive_ns + activity.clock_offsets) / 1e9
        self.has_exited: Array = headers["has_exited"] > 0
        self.has_finished = np.array(
            [bool(p.timing and p.timing.finished) for p in activity.processes]
        )
        # The jobs that ended well are of no interest, though the command may have run many.
        self.is_involved: Array = np.isin(activity.jobs, activity.jobs[~self.has_finished])
        self.open: defaultdict[int, list[Operation]] = defaultdict(list)
        for request in filter(None, self._make_operations(*activity.times.read("request"), True)):
            self.open[request.process].append(request)
        self.threads = self._read_threads()

    def _make_operations(
        self, owners: Array, records: Array, is_counted: bool
    ) -> list[Operation | None]:
        activity = self.activity
        activity.times.refuse(owners[records["kind"] > max(Kind)])
        peers = np.where(
            records["peer"] == ANY, ANYONE, activity.find_peers(owners, records["peer"])
        )
        sites = activity.find_sites(owners, records["site"])
        columns = (
            records["kind"],
            owners,
            peers,
            records["group"],
            records["tag"],
            sites,
            records["handle"],
        )
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [
            Operation(Kind(kind), owner, peer, group, tag, site, handle, is_counted)
            if kind
            else None
            for kind, owner, peer, group, tag, site, handle in rows
        ]

    def _list_requests(self, process: int, function: str, record: Array) -> list[Operation]:
        """Of a call with more requests than are kept, all that are open."""
        count = int(record["awaited_count"])
        handles = set(record["awaited"][:count].tolist())
        own = [each for each in self.open[process] if each.is_counted]
        awaited = [each for each in own if count > MOST_AWAITED or each.handle in handles]
        # A loop over several requests may have been stopped at one that had already ended.
        return awaited or (own if len(own) == 1 and POLLING.fullmatch(function) else [])

    def _read_threads(self) -> list[Thread]:
        activity = self.activity
        owners, records = activity.times.read("thread")
        is_wanted = self.is_involved[owners] & ~self.has_finished[owners]
        owners, records = owners[is_wanted], records[is_wanted]
        sites = activity.find_sites(owners, records["latest_site"])
        alive, advanced, called = (
            each.astype(np.int64) / 1e9
            for each in (self._alive_ns[owners], records["advanced_ns"], records["called_ns"])
        )
        stalled = (alive - advanced).clip(min=0)
        shown = [
            self._make_operations(owners, records[n], False)
            for n in ("sending", "receiving", "joining")
        ]
        threads = []
        for at, (process, site) in enumerate(zip(owners.tolist(), sites.tolist(), strict=True)):
            function = activity.name_function(site) if site >= 0 else ""
            still_polls = (
                POLLING.fullmatch(function) and called[at] >= advanced[at] + stalled[at] / 2
            )
            is_waiting = bool(still_polls or (function and records["site"][at]))
            awaited = []
            if is_waiting and COMPLETING.fullmatch(function):
                awaited = self._list_requests(process, function, records[at])
            elif is_waiting:
                awaited = [
                    each for each in (own[at] for own in shown) if each and each.site == site
                ]
                self.open[process] += awaited
            pause = float(records["longest_pause_ns"][at]) / 1e9
            threads.append(
                Thread(process, site, function, is_waiting, float(stalled[at]), pause, awaited)
            )
        return threads

    @cached_property
    def communicators(self) -> dict[tuple[int, int], Communicator]:
        """By their job and their identity."""
        activity = self.activity
        owners, records = activity.times.read("group")
        is_wanted = self.is_involved[owners] & (records["group"] > 0)
        owners, records = owners[is_wanted], records[is_wanted]
        kept = records["recent"].shape[1]
        sites = activity.find_sites(np.repeat(owners, kept), records["recent"]["site"].ravel())
        calls = zip(
            sites.reshape(-1, kept).tolist(), records["recent"]["root"].tolist(), strict=True
        )
        origins = activity.find_sites(owners, records["site"]).tolist()
        rows = records[["group", "size", "collectives", "name"]].tolist()
        found: dict[tuple[int, int], Communicator] = {}
        for process, origin, (group, size, count, name), (own_sites, roots) in zip(
            owners.tolist(), origins, rows, calls, strict=True
        ):
            numbers = range(max(count - kept, 0), count)
            recent = {n + 1: (own_sites[n % kept], roots[n % kept]) for n in numbers}
            new = Communicator(name.decode(errors="replace"), origin, size, [])
            own = found.setdefault(self.name_communicator(process, group), new)
            own.members.append(Member(process, count, recent))
        return found

    def name_communicator(self, process: int, group: int) -> tuple[int, int]:
        return int(self.activity.jobs[process]), group >> 1

    @cached_property
    def _by_envelope(self) -> dict[tuple[int, int], Communicator]:
        named = self.communicators.items()
        return {(job, make_envelope(key << 1, 0)): own for (job, key), own in named}

    def find_communicator(self, process: int, envelope: int) -> Communicator | None:
        """An envelope keeps only part of its identity, which is enough to name it."""
        tag = split_envelope(envelope)[1]
        return self._by_envelope.get((int(self.activity.jobs[process]), envelope - tag))

    @cached_property
    def channels(self) -> dict[tuple[int, int], Channel]:
        """By their sender and receiver. Only those whose two ends disagree."""
        activity = self.activity
        owners, records = activity.times.read("traffic")
        peers = activity.find_peers(owners, records["target"])
        is_wanted = self.is_involved[owners] & (peers >= 0)
        owners, peers, records = owners[is_wanted], peers[is_wanted], records[is_wanted]
        keys, ends = np.unique(np.r_[pair(owners, peers), pair(peers, owners)], return_inverse=True)
        sums = np.zeros((len(keys), 3), np.uint64)
        for way, of_records, change in (
            ("sent", ends[: len(owners)], np.add),
            ("completed", ends[len(owners) :], np.subtract),
        ):
            own = records[f"{way}_sums"]
            change.at(
                sums,
                of_records,
                np.column_stack([records[way]["count"], own["plain"], own["squared"]]),
            )
        latest: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        senders = np.flatnonzero(sums[ends[: len(owners)]].any(axis=1))
        kept, recent = records["recent"].shape[1], records["recent"][senders]
        sites = activity.find_sites(np.repeat(owners[senders], kept), recent["site"].ravel())
        for at, envelopes, own_sites in zip(
            senders, recent["envelope"].tolist(), sites.reshape(-1, kept).tolist(), strict=True
        ):
            count = int(records["sent"]["count"][at])
            latest[ends[at]] += [
                (envelopes[n % kept], own_sites[n % kept])
                for n in range(max(count - kept, 0), count)
            ]
        counts = sums[:, 0].astype(np.int64).tolist()
        return {
            divmod(int(keys[at]), 1 << NUMBER_BITS): Channel(
                Sums(counts[at], *sums[at, 1:].tolist()), latest[at]
            )
            for at in np.flatnonzero(sums.any(axis=1)).tolist()
        }

    @cached_property
    def _listed_peers(self) -> dict[int, set[int]]:
        """For each process that has added up some of its peers: those that it counts apart."""
        activity = self.activity
        owners, records = activity.times.read("traffic")
        counts = records["sent"]["count"] + records["completed"]["count"]
        pools = activity.has_lost_records.copy()
        pools[owners[(records["target"] == OTHER_TARGETS) & (counts > 0)]] = True
        listed: dict[int, set[int]] = {process: set() for process in np.flatnonzero(pools).tolist()}
        is_sure = (pools & (activity.threads == 1) & ~activity.has_lost_records)[owners]
        peers = activity.find_peers(owners[is_sure], records["target"][is_sure])
        for owner, peer in zip(owners[is_sure].tolist(), peers.tolist(), strict=True):
            listed[owner].add(peer)
        return listed

    def counts_apart(self, process: int, peer: int) -> bool:
        return process not in self._listed_peers or peer in self._listed_peers[process]
