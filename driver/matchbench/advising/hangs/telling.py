"""A diagnosis in sentences, with the ranks that stood in the same state grouped."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from matchbench.advising.findings import Remedy, Stance
from matchbench.advising.hangs import causes
from matchbench.advising.hangs.causes import Diagnosis, Investigation
from matchbench.advising.hangs.waits import Lack, Stray, Wait
from matchbench.profiling.activity import ANY
from matchbench.profiling.standstill import ANYONE, Kind, Operation, Thread
from matchbench.profiling.unmatched import split_envelope

MOST_RANGES, MOST_GROUPS, MOST_IN_A_CYCLE = 4, 8, 6
ABSENCES = {
    causes.ABORTED: "called MPI_Abort",
    causes.EXITED: "exited without ending MPI",
    causes.SILENT: "died or was stopped before the others",
    causes.CRASHED: "probably crashed, since it was the first to fall silent without a cause",
    causes.OUTSIDE: "never arrived, and stayed outside MPI while others waited",
    causes.FINALISING: "never arrived, and went on to end MPI while others waited",
}
REMEDIES = {
    causes.CYCLE: Remedy(
        "reorder",
        "Post the receive first with MPI_Irecv, or use MPI_Sendrecv, so that no rank blocks "
        "before it has done its part",
    ),
    causes.MISMATCH: Remedy(
        "envelope", "Give the send and the receive the same tag and communicator"
    ),
    causes.ORDER: Remedy(
        "order", "Make every rank call the same collectives in the same order, with the same root"
    ),
    causes.ABSENT: Remedy(
        "inspect", "Look at that rank's output, and at what it does after its last call"
    ),
    causes.LIBRARY: Remedy(
        "transport", "Try another transport or MPI, and send this diagnosis to the vendor"
    ),
    causes.PROGRESSING: Remedy(
        "time", "Look for an error in its output. Without one, give it more time"
    ),
}


def spell_ranks(ranks: Iterable[int]) -> str:
    ordered = sorted(set(ranks))
    runs = [
        [rank for _, rank in run] for _, run in groupby(enumerate(ordered), lambda p: p[1] - p[0])
    ]
    text = ", ".join(f"{r[0]}-{r[-1]}" if len(r) > 1 else f"{r[0]}" for r in runs[:MOST_RANGES])
    if len(runs) > MOST_RANGES:
        return f"{len(ordered):,} ranks ({text} and more)"
    return f"ranks {text}" if len(ordered) > 1 else f"rank {text}"


def _start_sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


@dataclass
class Teller:
    investigation: Investigation

    def __post_init__(self) -> None:
        self._standstill = self.investigation.standstill
        self._activity = activity = self._standstill.activity
        self._groups = activity.site_groups.tolist()
        firsts = dict(zip(self._groups, range(len(self._groups)), strict=True))
        places = activity.find_places(list(firsts.values()))
        self._lines = {group: place.line for group, place in zip(firsts, places, strict=True)}
        self._waits = {id(wait.thread): wait for wait in self.investigation.waits}
        self._late: dict[int, str] = {}

    def _locate(self, site: int) -> str:
        return self._lines[self._groups[site]] if site >= 0 else ""

    def _spell_call(self, site: int) -> str:
        return (
            f"{self._activity.name_function(site)} at {self._locate(site)}"
            if site >= 0
            else "an unknown call"
        )

    def _spell(self, processes: Iterable[int]) -> str:
        return spell_ranks(self._activity.processes[each].rank for each in processes)

    def _spell_communicator(self, process: int, envelope: int) -> str:
        own = self._standstill.find_communicator(process, envelope)
        if own is None or not (own.name or own.site >= 0):
            return "an unknown communicator"
        return own.name or f"the communicator made at {self._locate(own.site)}"

    def _spell_envelope(self, process: int, envelope: int) -> str:
        tag = split_envelope(envelope)[1]
        return (
            f"{'any tag' if tag == ANY else f'tag {tag}'} on "
            f"{self._spell_communicator(process, envelope)}"
        )

    def _spell_need(self, operation: Operation, lack: Lack) -> str:
        if operation.kind == Kind.COLLECTIVE:
            late = self.investigation.matches.list_late(operation) or []
            if id(late) not in self._late:
                self._late[id(late)] = self._spell(late) if late else ""
            where = self._spell_communicator(operation.process, operation.envelope)
            who = f"{self._late[id(late)]} had not" if late else "all members had"
            return f"collective {operation.tag:,} on {where}, which {who} entered"
        peer = "any rank" if operation.peer == ANYONE else self._spell([operation.peer])
        envelope = self._spell_envelope(operation.process, operation.envelope)
        if operation.kind == Kind.SEND:
            state = (
                "which no receive asked for" if lack == Lack.RECEIVE else "whose receive was posted"
            )
            return f"its message to {peer} with {envelope}, {state}"
        state = "which was not sent" if lack == Lack.MESSAGE else "which was sent"
        return f"a message from {peer} with {envelope}, {state}"

    def _spell_wait(self, wait: Wait) -> str:
        if wait.lack == Lack.UNKNOWN:
            return ""
        first, more = wait.operations[0], len(wait.operations) - 1
        origin = f" ({self._spell_call(first.site)})" if first.site != wait.thread.site else ""
        return (
            self._spell_need(first, wait.lack) + origin + (f", and {more:,} more" if more else "")
        )

    def _spell_stray(self, stray: Stray) -> str:
        noun = "a message" if stray.count == 1 else f"{stray.count:,} messages"
        envelope = (
            "several tags or communicators"
            if stray.envelope is None
            else self._spell_envelope(stray.sender, stray.envelope)
        )
        origin = f" ({self._spell_call(stray.site)})" if stray.site >= 0 else ""
        return (
            f"{noun} from {self._spell([stray.sender])} to {self._spell([stray.receiver])} with "
            f"{envelope}{origin}"
        )

    def _spell_position(self, thread: Thread) -> str:
        if thread.is_waiting:
            return f"in {self._spell_call(thread.site)}"
        return (
            f"outside MPI, after {self._spell_call(thread.site)}"
            if thread.site >= 0
            else "outside MPI"
        )

    def list_stances(self) -> Iterator[Stance]:
        for process, threads in self.investigation.threads_of.items():
            strays = self.investigation.matches.strays[process]
            for number, thread in enumerate(threads):
                wait = self._waits.get(id(thread))
                yield Stance(
                    rank=self._activity.processes[process].rank,
                    thread=number,
                    function=thread.function,
                    place=self._locate(thread.site),
                    is_waiting=thread.is_waiting,
                    stalled_seconds=round(thread.stalled_seconds, 1),
                    waits_for=self._spell_wait(wait) if wait else "",
                    unmatched=list(
                        map(self._spell_stray, strays[:MOST_GROUPS] if number == 0 else [])
                    ),
                )

    def list_groups(self, diagnosis: Diagnosis) -> Iterator[str]:
        groups: defaultdict[tuple[int, Lack | None], list[Thread]] = defaultdict(list)
        for thread in self._standstill.threads:
            wait = self._waits.get(id(thread))
            groups[
                self._groups[thread.site] if thread.site >= 0 else -1, wait.lack if wait else None
            ].append(thread)
        at_fault = set(diagnosis.processes)
        ordered = sorted(
            groups.values(),
            key=lambda own: (at_fault.isdisjoint(t.process for t in own), -len(own)),
        )
        for threads in ordered[:MOST_GROUPS]:
            first, processes = threads[0], {thread.process for thread in threads}
            who = self._spell(processes) + (
                f" ({len(threads):,} threads)" if len(threads) > len(processes) else ""
            )
            stall = min(thread.stalled_seconds for thread in threads)
            line = (
                f"{_start_sentence(who)}: {self._spell_position(first)}, {stall:,.1f} s without "
                "progress."
            )
            if (wait := self._waits.get(id(first))) and (need := self._spell_wait(wait)):
                line += f" {_start_sentence(self._spell([first.process]))} waited for {need}."
            yield line
        if len(ordered) > MOST_GROUPS:
            yield f"And {len(ordered) - MOST_GROUPS:,} more states, which --json lists."
        strays = [stray for own in self.investigation.matches.strays.values() for stray in own]
        if strays and diagnosis.cause != causes.PROGRESSING:
            more = sum(stray.count for stray in strays[1:])
            yield f"Left unmatched: {self._spell_stray(strays[0])}" + (
                f", and {more:,} more." if more else "."
            )

    def _tell_cycle(self, diagnosis: Diagnosis) -> str:
        if diagnosis.wait:
            return (
                f"Nobody was left to go on: {self._spell(diagnosis.processes)} each waited or "
                "polled for something that only a waiting rank could give."
            )
        ranks = [str(self._activity.processes[each].rank) for each in diagnosis.processes]
        chain = ranks if len(ranks) <= MOST_IN_A_CYCLE else [*ranks[:3], "...", ranks[-1]]
        text = (
            f"Each rank waited for the next, in a cycle of {len(ranks):,}: "
            f"{' -> '.join([*chain, ranks[0]])}."
        )
        if diagnosis.cause == causes.ORDER:
            return (
                f"{text} They had entered the collectives of different communicators in different "
                "orders."
            )
        members = set(diagnosis.processes)
        if any(
            w.lack == Lack.RECEIVE and w.thread.process in members for w in self.investigation.waits
        ):
            text += (
                " A blocking send returns before its receive is posted only while its message is "
                "small."
            )
        return text

    def _tell_absence(self, diagnosis: Diagnosis) -> str:
        if diagnosis.wait:
            call = self._spell_call(diagnosis.wait.thread.site)
            return (
                f"{_start_sentence(self._spell(diagnosis.processes))} met a fatal error in {call}."
            )
        if diagnosis.absence not in ABSENCES:
            return "Some ranks left no record, and the others waited."
        assert diagnosis.absence is not None
        return f"{_start_sentence(self._spell(diagnosis.processes))} {ABSENCES[diagnosis.absence]}."

    def _tell_progress(self, diagnosis: Diagnosis) -> str:
        text = (
            "The job was not stuck when it was last seen: no rank had waited in MPI for an "
            "unusual time."
        )
        if diagnosis.processes:
            text = (
                "The job was slow, but not stuck: ranks waited for "
                f"{self._spell(diagnosis.processes)}, whose pause was nothing unusual for this "
                "run."
            )
        if status := self.investigation.status:
            text += (
                f" It ended with status {status}. Unless a time limit or a signal ended it, a "
                "rank met an error or ran out of memory."
            )
        return text

    def tell(self, diagnosis: Diagnosis) -> str:
        wait = diagnosis.wait
        if disorder := diagnosis.disorder:
            calls = []
            for member in disorder.members:
                site, root = member.recent[disorder.number]
                calls.append(
                    f"{self._spell_call(site)}{'' if root == ANY else f' with root {root}'} "
                    f"on {self._spell([member.process])}"
                )
            own = disorder.communicator
            where = own.name or f"the communicator made at {self._locate(own.site)}"
            return (
                f"The ranks called different collectives. Number {disorder.number:,} on {where} "
                f"was {calls[0]}, but {calls[1]}."
            )
        if wait and diagnosis.stray:
            receive = wait.operations[0]
            return (
                f"{_start_sentence(self._spell([receive.process]))} asked for "
                f"{self._spell_envelope(receive.process, receive.envelope)} "
                f"({self._spell_call(receive.site)}), but what came was "
                f"{self._spell_stray(diagnosis.stray)}."
            )
        if wait and diagnosis.cause == causes.LIBRARY:
            need = self._spell_wait(wait) or "the end of MPI, which all ranks had asked for"
            is_collective = any(each.kind == Kind.COLLECTIVE for each in wait.operations)
            doubt = ", unless the ranks' counts or datatypes disagree" if is_collective else ""
            return (
                f"Every rank had done its part, and yet {self._spell([wait.thread.process])} "
                f"waited {wait.thread.stalled_seconds:,.1f} s for {need}. "
                f"That points at the library or the network{doubt}."
            )
        tellers = {causes.ABSENT: self._tell_absence, causes.PROGRESSING: self._tell_progress}
        return tellers.get(diagnosis.cause, self._tell_cycle)(diagnosis)

    def list_places(self, diagnosis: Diagnosis) -> list[str]:
        """Those at fault first."""
        threads_of, sites = self.investigation.threads_of, []
        if disorder := diagnosis.disorder:
            sites += [member.recent[disorder.number][0] for member in disorder.members]
        sites += [each.site for each in diagnosis.wait.operations[:1]] if diagnosis.wait else []
        sites += [diagnosis.stray.site] if diagnosis.stray else []
        sites += [thread.site for process in diagnosis.processes for thread in threads_of[process]]
        for wait in self.investigation.waits:
            if wait.thread.function not in causes.ENDINGS:
                sites += [wait.thread.site, *(each.site for each in wait.operations[:1])]
        return list(dict.fromkeys(filter(None, map(self._locate, sites))))[:MOST_GROUPS]
