"""From who waits for whom to the cause of a hang."""

import signal
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import csgraph, csr_array

from matchbench.advising.hangs.waits import Lack, Stray, Wait, match
from matchbench.profiling.standstill import ANYONE, Communicator, Kind, Member, Standstill, Thread
from matchbench.profiling.times import Array

CYCLE, MISMATCH, ORDER = "cycle", "mismatch", "collective-order"
ABSENT, LIBRARY, PROGRESSING = "absent-rank", "library", "progressing"
LEAST_STALL_SECONDS = 1
UNUSUAL = 2  # times the longest of a process's earlier pauses
SILENT_SECONDS = 0.5  # a living process gives a sign ten times a second
CRASHES = {signal.SIGILL, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGSEGV}
ENDINGS = ("MPI_Finalize", "MPI_Session_finalize")
ABORTED, FAILED, EXITED, SILENT, CRASHED, OUTSIDE, FINALISING, UNSEEN = range(
    8
)  # ways to be absent


@dataclass(frozen=True)
class Disorder:
    """Two members' calls with one number."""

    communicator: Communicator
    number: int
    members: tuple[Member, Member]


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    processes: list[int]  # at fault; those of a cycle in its order
    absence: int | None = None
    wait: Wait | None = None  # that shows it
    stray: Stray | None = None
    disorder: Disorder | None = None


@dataclass
class _Graph:
    """Its first nodes are the processes. Others stand for a set, which many may wait for."""

    size: int
    edges: list[tuple[int, int]] = field(default_factory=list)
    _sets: dict[object, int] = field(default_factory=dict)

    def find_set(self, name: object, members: Iterable[int]) -> int:
        if name not in self._sets:
            self._sets[name], self.size = self.size, self.size + 1
            self.edges += [(self._sets[name], member) for member in members]
        return self._sets[name]

    def make_matrix(self, more: Iterable[tuple[int, int]] = ()) -> csr_array:
        """With one more node, from which a search can start."""
        ends = np.array([*self.edges, *more], dtype=np.int32).reshape(-1, 2).T
        return csr_array((np.ones(len(ends[0])), tuple(ends)), shape=(self.size + 1,) * 2)

    def list_reached(self, starts: Iterable[int], more: list[tuple[int, int]]) -> list[int]:
        matrix = self.make_matrix([*more, *((self.size, start) for start in starts)])
        return sorted(csgraph.breadth_first_order(matrix, self.size, return_predecessors=False))


class Investigation:
    def __init__(self, standstill: Standstill, status: int | None, failed_rank: int | None) -> None:
        """`failed_rank` is the one that the job's output names for a fatal error."""
        self._failed_rank = failed_rank
        self.standstill, self.status, self.matches = standstill, status, match(standstill)
        self.waits = [
            self.matches.find_wait(each) for each in standstill.threads if each.is_waiting
        ]
        self.threads_of: defaultdict[int, list[Thread]] = defaultdict(list)
        for thread in standstill.threads:
            self.threads_of[thread.process].append(thread)
        waiting = {wait.thread.process for wait in self.waits}
        self._ending = {w.thread.process for w in self.waits if w.thread.function in ENDINGS}
        self._ending |= set(
            np.flatnonzero(standstill.has_finished & standstill.is_involved).tolist()
        )
        self._stalled = {p for p in self.threads_of if self.find_stall(p) >= LEAST_STALL_SECONDS}
        # A thread that is outside MPI may yet do what the others wait for.
        working = {thread.process for thread in standstill.threads if not thread.is_waiting}
        stuck = {p for p in self._stalled - self._ending if p not in working or self._is_unusual(p)}
        self._stuck = [wait for wait in self.waits if wait.thread.process in stuck]
        self._outside = self.threads_of.keys() - waiting

    def find_stall(self, process: int) -> float:
        """The seconds since any of its threads last got further."""
        return min(thread.stalled_seconds for thread in self.threads_of[process])

    def _is_unusual(self, process: int) -> bool:
        usual = max(thread.longest_pause_seconds for thread in self.threads_of[process])
        return process in self._stalled and self.find_stall(process) > UNUSUAL * usual

    def _find_death(self) -> Diagnosis | None:
        standstill, processes = self.standstill, list(self.threads_of)
        if aborted := [w.thread.process for w in self.waits if w.thread.function == "MPI_Abort"]:
            return Diagnosis(ABSENT, aborted, ABORTED)
        ranks = standstill.activity.ranks
        if failed := [w for w in self.waits if ranks[w.thread.process] == self._failed_rank]:
            return Diagnosis(ABSENT, [failed[0].thread.process], FAILED, failed[0])
        seen, jobs = standstill.last_seen, standstill.activity.jobs
        ends = np.zeros(jobs.max() + 1)
        np.maximum.at(ends, jobs, seen)
        killed = [seen[p] for p in processes if not standstill.has_exited[p]]
        # Where all have exited, their runtime has answered a scheduler's signal.
        first_killed = min(killed, default=-np.inf) + SILENT_SECONDS / 2
        exited = [p for p in processes if standstill.has_exited[p] and seen[p] < first_killed]
        # MPICH exits from inside MPI_Finalize when its launcher is killed.
        exited = [p for p in exited if p not in self._ending]
        if exited:
            return Diagnosis(ABSENT, exited, EXITED)
        # Files are read one after another, and a job that still runs goes on meanwhile.
        latest = ends - SILENT_SECONDS - standstill.activity.times.reading_seconds
        accounted = self._ending | {wait.thread.process for wait in self._stuck}
        silent = [p for p in processes if seen[p] < latest[jobs[p]] and p not in accounted]
        if silent and self._stalled - self._outside - set(silent):
            return Diagnosis(ABSENT, silent, SILENT)
        # Open MPI's launcher adds 128 to a signal, as a shell does, and Hydra does not.
        is_open_mpi = standstill.activity.times.headers["pml"][0] != b""
        status = self.status or 0
        if killed and (status - 128 if is_open_mpi else status % 128) in CRASHES:
            unexplained = {w.thread.process for w in self.waits if w.lack == Lack.UNKNOWN}
            suspects = (self._outside | unexplained) - self._ending or processes
            return Diagnosis(ABSENT, [min(suspects, key=lambda p: seen[p])], CRASHED)
        return None

    def _find_disorder(self) -> Diagnosis | None:
        activity = self.standstill.activity
        names = [name.removesuffix("_c") for name in activity.function_names]
        functions = activity.site_functions.tolist()
        for communicator in self.standstill.communicators.values():
            calls: defaultdict[int, dict[tuple[str, int], Member]] = defaultdict(dict)
            for member in communicator.members:
                for number, (site, root) in member.recent.items():
                    calls[number].setdefault((names[functions[site]], root), member)
            for number in sorted(number for number, own in calls.items() if len(own) > 1):
                first, second, *_ = calls[number].values()
                disorder = Disorder(communicator, number, (first, second))
                return Diagnosis(ORDER, [first.process, second.process], disorder=disorder)
        return None

    @cached_property
    def _edges(self) -> tuple[_Graph, list[tuple[int, int]], list[tuple[int, int]]]:
        """To those that a process surely needs; to those of which it needs one; and to partners."""
        jobs = self.standstill.activity.jobs
        graph = _Graph(len(jobs))
        members_of = {job: np.flatnonzero(jobs == job) for job in set(jobs.tolist())}
        to_any: list[tuple[int, int]] = []
        to_partners: list[tuple[int, int]] = []
        for wait in self._stuck:
            process, job = wait.thread.process, jobs[wait.thread.process]
            targets = set()
            for operation in wait.operations if wait.lack != Lack.UNKNOWN else []:
                if operation.kind == Kind.COLLECTIVE:
                    late = self.matches.list_late(operation) or []
                    targets.add(graph.find_set(id(late), late))
                else:
                    targets.add(operation.peer)
            if wait.lack == Lack.UNKNOWN or ANYONE in targets:
                everyone = graph.find_set(("job", job), members_of[job])
                to_any.append((process, everyone))
            own = (
                to_partners
                if wait.lack == Lack.NOTHING
                else graph.edges
                if wait.needs_all
                else to_any
            )
            own += [(process, target) for target in targets - {ANYONE}]
        return graph, to_any, to_partners

    @cached_property
    def _circles(self) -> Array:
        """The same number for the nodes that wait for each other."""
        return np.asarray(
            csgraph.connected_components(self._edges[0].make_matrix(), connection="strong")[1]
        )

    def _find_mismatch(self) -> Diagnosis | None:
        """A sender that could still go on may yet send what is asked for."""
        for wait in (each for each in self._stuck if each.lack == Lack.MESSAGE):
            receiver = wait.thread.process
            by_peer = {operation.peer: operation for operation in reversed(wait.operations)}
            for stray in self.matches.strays[receiver]:
                receive = by_peer.get(stray.sender) or by_peer.get(ANYONE)
                cannot_go_on = (
                    stray.sender in self._ending
                    or self._circles[stray.sender] == self._circles[receiver]
                )
                is_sure = receive and receive.peer != ANYONE and wait.needs_all and cannot_go_on
                if receive and (is_sure or self._is_nobody_left):
                    return Diagnosis(
                        MISMATCH,
                        [receiver],
                        wait=Wait(wait.thread, wait.lack, [receive]),
                        stray=stray,
                    )
        return None

    def _find_cycle(self) -> Diagnosis | None:
        graph, circles = self._edges[0], self._circles
        onward = {
            start: end for start, end in reversed(graph.edges) if circles[start] == circles[end]
        }
        if not onward:
            return None
        node = min(onward)
        path: dict[int, int] = {}
        while node not in path:
            path[node], node = len(path), onward[node]
        cycle = [each for each in list(path)[path[node] :] if each in self.threads_of]
        members = set(cycle)
        lacks = {wait.lack for wait in self._stuck if wait.thread.process in members}
        return Diagnosis(ORDER if lacks == {Lack.MEMBERS} else CYCLE, cycle)

    @cached_property
    def free_ends(self) -> list[int]:
        """The processes that others wait for in the end, and that wait for nobody themselves."""
        graph, to_any, to_partners = self._edges
        # A transfer may need its partner inside MPI, but not one that is there to end it.
        needed = to_any + [edge for edge in to_partners if edge[1] not in self._ending]
        starts = {wait.thread.process for wait in self._stuck}
        reached = graph.list_reached(starts, needed)
        return [int(p) for p in reached if p < len(self.standstill.last_seen) and p not in starts]

    @cached_property
    def _is_nobody_left(self) -> bool:
        return self._ending.issuperset(self.free_ends)

    def _find_absence(self) -> Diagnosis | None:
        ends = self.free_ends
        if not self._stuck and self._ending & self._stalled:  # MPI_Finalize waits for all
            ends = sorted(self.threads_of.keys() - self._ending)
        if working := [p for p in ends if p not in self._ending and not self._is_unusual(p)]:
            return Diagnosis(PROGRESSING, working)
        if outside := [p for p in ends if p not in self._ending]:
            return Diagnosis(ABSENT, outside, OUTSIDE)
        if ends:
            return Diagnosis(ABSENT, ends, FINALISING)
        activity = self.standstill.activity
        if self._stuck and len(activity.processes) < activity.processes[0].ranks:
            return Diagnosis(ABSENT, [], UNSEEN)
        return None

    def _find_silent_failure(self) -> Diagnosis | None:
        """All that is left is that every waiting process depends on other waiting ones."""
        ending = self._stalled & self._ending
        waits = self._stuck or [wait for wait in self.waits if wait.thread.process in ending]
        if not waits or not all(self._is_unusual(wait.thread.process) for wait in waits):
            return None
        whole = [w for w in waits if w.lack == Lack.NOTHING or w.thread.function in ENDINGS]
        processes = sorted({wait.thread.process for wait in whole or waits})
        return Diagnosis(LIBRARY if whole else CYCLE, processes, wait=(whole or waits)[0])

    def diagnose(self) -> Diagnosis:
        steps = [self._find_death]
        if self._stalled - self._outside:
            steps += [self._find_disorder, self._find_mismatch, self._find_cycle]
            steps += [self._find_absence, self._find_silent_failure]
        return next(filter(None, (step() for step in steps)), Diagnosis(PROGRESSING, []))
