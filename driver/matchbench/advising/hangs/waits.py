"""Matches what was open when a job stopped, to find what each waiting thread lacked."""

import enum
from collections import defaultdict, deque
from dataclasses import dataclass, field

from matchbench.profiling.activity import ANY
from matchbench.profiling.standstill import (
    ANYONE,
    Channel,
    Kind,
    Operation,
    Standstill,
    Thread,
)
from matchbench.profiling.unmatched import Envelopes, Sums, recover, split_envelope

Idle = dict[int, deque[Operation]]  # receives that have no message yet, by their envelope


class Lack(enum.IntEnum):
    """Where a thread awaits several operations, the first kind here is what holds it up."""

    MESSAGE = 1  # that nobody has sent
    MEMBERS = 2  # of a collective, which have not entered it
    RECEIVE = 3  # for its own message
    UNKNOWN = 4
    NOTHING = 5  # all have done their part


@dataclass(frozen=True)
class Stray:
    """Messages that no open receive would take."""

    sender: int
    receiver: int
    count: int
    envelope: int | None  # None where it is not known
    site: int


@dataclass(frozen=True)
class Wait:
    thread: Thread
    lack: Lack
    operations: list[Operation]  # that lack it

    @property
    def needs_all(self) -> bool:
        return not self.thread.function.endswith(("any", "some")) or len(self.thread.awaited) == 1


def _queue_up(receives: list[Operation]) -> Idle:
    idle: Idle = {}
    for receive in receives:
        idle.setdefault(receive.envelope, deque()).append(receive)
    return idle


@dataclass
class Matches:
    standstill: Standstill
    strays: defaultdict[int, list[Stray]] = field(default_factory=lambda: defaultdict(list))
    _lacks: dict[Operation, Lack] = field(default_factory=dict)
    _late: dict[tuple[tuple[int, int], int], list[int] | None] = field(default_factory=dict)

    def _take(self, idle: Idle, messages: Envelopes) -> None:
        """Gives those messages to the receives that fit, the oldest first."""
        for envelope in messages:
            for asked in (envelope, envelope - split_envelope(envelope)[1] + ANY):
                while messages[envelope] > 0 and idle.get(asked):
                    messages[envelope] -= 1
                    self._lacks[idle[asked].popleft()] = Lack.NOTHING

    def match_channel(
        self,
        ends: tuple[int, int],
        sends: list[Operation],
        receives: list[Operation],
        wildcards: Idle,
    ) -> None:
        standstill = self.standstill
        if not (standstill.counts_apart(*ends) and standstill.counts_apart(*reversed(ends))):
            self._lacks |= dict.fromkeys(sends + receives, Lack.UNKNOWN)
            return
        channel = standstill.channels.get(ends, Channel(Sums(), []))
        blocking = [send for send in sends if not send.is_counted]
        sums = channel.unreceived + Sums.of(send.envelope for send in blocking)
        latest = channel.latest + [(send.envelope, send.site) for send in blocking]
        open_ones = [[each.envelope for each in side] for side in (sends, receives)]
        messages = recover(sums, [envelope for envelope, _ in latest], open_ones)
        if messages is None:
            # Of several receives, it is not known which have their messages.
            if sums.count >= len(receives) > 1:
                self._lacks |= dict.fromkeys(sends + receives, Lack.UNKNOWN)
            if sums.count >= max(len(receives), 1):
                site = latest[-1][1] if latest else -1
                self.strays[ends[1]].append(Stray(*ends, sums.count, None, site))
            return
        self._take(_queue_up(receives), messages)
        self._take(wildcards, messages)
        sites = dict(latest) | {send.envelope: send.site for send in sends}
        left = +messages
        self.strays[ends[1]] += [
            Stray(*ends, n, each, sites.get(each, -1)) for each, n in left.items()
        ]
        for send in reversed(sends):  # the oldest of an envelope are matched first
            self._lacks[send] = Lack.RECEIVE if left[send.envelope] > 0 else Lack.NOTHING
            left[send.envelope] -= 1

    def list_late(self, collective: Operation) -> list[int] | None:
        """The members that have not entered it. None where some members are not known."""
        standstill = self.standstill
        key = standstill.name_communicator(collective.process, collective.group), collective.tag
        if key not in self._late:
            own = standstill.communicators.get(key[0])
            late = [m.process for m in own.members if m.collectives < collective.tag] if own else []
            self._late[key] = late if late or (own and len(own.members) >= own.size) else None
        return self._late[key]

    def find_lack(self, operation: Operation) -> Lack:
        if operation.kind == Kind.COLLECTIVE:
            late = self.list_late(operation)
            return Lack.UNKNOWN if late is None else Lack.MEMBERS if late else Lack.NOTHING
        if operation.peer < 0 and operation.peer != ANYONE:
            return Lack.UNKNOWN
        usual = Lack.RECEIVE if operation.kind == Kind.SEND else Lack.MESSAGE
        return self._lacks.get(operation, usual)

    def find_wait(self, thread: Thread) -> Wait:
        lacks = list(map(self.find_lack, thread.awaited))
        lack = min(lacks, default=Lack.UNKNOWN)
        return Wait(
            thread, lack, [o for o, own in zip(thread.awaited, lacks, strict=True) if own == lack]
        )


def match(standstill: Standstill) -> Matches:
    sends: defaultdict[tuple[int, int], list[Operation]] = defaultdict(list)
    receives: defaultdict[tuple[int, int], list[Operation]] = defaultdict(list)
    for operation in (each for own in standstill.open.values() for each in own):
        if operation.kind == Kind.SEND and operation.peer >= 0:
            sends[operation.process, operation.peer].append(operation)
        elif operation.kind in (Kind.RECEIVE, Kind.PROBE):
            receives[operation.peer, operation.process].append(operation)
    matches = Matches(standstill)
    wildcards = {to: _queue_up(own) for (source, to), own in receives.items() if source == ANYONE}
    for ends in sorted(standstill.channels.keys() | sends.keys()):
        matches.match_channel(ends, sends[ends], receives[ends], wildcards.get(ends[1], {}))
    return matches
