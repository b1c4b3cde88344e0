"""Sets each sender's counts against its receiver's. What follows from them needs no clock."""

import enum
import re
from dataclasses import dataclass

import numpy as np

from matchbench.profiling.activity import ANY, OTHER_TARGETS, Activity, add_up, look_up, pair
from matchbench.profiling.layout import find_dtype
from matchbench.profiling.times import Array

ROOTED = re.compile(r"MPI_I?(gatherv?|scatterv?|reduce|bcast|(ex)?scan)(_c)?", re.IGNORECASE)
WITH_EVERY_RANK = re.compile(r"MPI_I?(alltoall|gatherv|reduce_scatter|neighbor).*", re.IGNORECASE)
NON_BLOCKING = re.compile(r"MPI_I(all|barrier|bcast|exscan|gather|neighbor|reduce|sca).*")
MOST_ROOTS = 4  # where more ranks take turns as the root, none gets far ahead
UNKNOWN_SENDER, ANY_SENDER = -1, -2


class Role(enum.IntEnum):
    SENT = 0
    POSTED = 1
    COMPLETED = 2
    WITHDRAWN = 3


@dataclass(frozen=True)
class Channels:
    """The ways by which messages reach each process, and the curves that count for each way."""

    receivers: Array
    senders: Array  # a process, UNKNOWN_SENDER, or ANY_SENDER for the receives that take any
    bounds: Array  # on the messages that have been sent and not received
    is_collective: Array

    curve_channels: Array
    curve_roles: Array
    curve_owners: Array
    curves: Array
    curve_bytes: Array


def _join(parts: list[Channels]) -> Channels:
    columns = {name: [getattr(part, name) for part in parts] for name in Channels.__annotations__}
    starts = np.cumsum([0, *(len(part.receivers) for part in parts)])
    columns["curve_channels"] = [
        p.curve_channels + at for p, at in zip(parts, starts, strict=False)
    ]
    return Channels(**{name: np.concatenate(own) for name, own in columns.items()})


def _list_point_to_point(activity: Activity) -> Channels:
    owners, records = activity.times.read("traffic")
    peers = activity.find_peers(owners, records["target"])
    sent, posted = records["sent"]["count"], records["posted"]["count"]
    # A receiver that could not tell some senders apart has one channel for all of them.
    pools = np.zeros(len(activity.processes), dtype=bool)
    pools[owners[(records["target"] == OTHER_TARGETS) & (posted > 0)]] = True
    sending = np.flatnonzero((sent > 0) & (peers >= 0))
    receiving = np.flatnonzero(posted > 0)
    receivers = np.concatenate([peers[sending], owners[receiving]])
    senders = np.concatenate([owners[sending], peers[receiving]])
    senders[pools[receivers]] = UNKNOWN_SENDER
    senders[len(sending) :][records["target"][receiving] == ANY] = ANY_SENDER
    _, firsts, channels = np.unique(
        pair(receivers, senders - ANY_SENDER), return_index=True, return_inverse=True
    )
    of_sends, of_receives = channels[: len(sending)], channels[len(sending) :]

    # A reply proves that its sender had received all but its own most unanswered messages.
    replies = look_up(pair(owners, records["target"]), pair(peers, activity.ranks[owners]))[sending]
    leads = records["most_unanswered"] / 1
    by_replies = leads[sending] + np.where(replies >= 0, leads[replies], 0)
    is_simple = (activity.threads == 1) & ~pools
    holds = is_simple[owners[sending]] & is_simple[peers[sending]]
    bounds = np.where(holds, np.minimum(by_replies, sent[sending]), sent[sending])

    chosen = np.concatenate([sending, *[receiving] * (len(Role) - 1)])
    curves = [records[role.name.lower()][receiving if role else sending] for role in Role]
    return Channels(
        receivers=receivers[firsts],
        senders=senders[firsts],
        bounds=add_up(of_sends, bounds, len(firsts)),
        is_collective=np.zeros(len(firsts), dtype=bool),
        curve_channels=np.concatenate([of_sends, *[of_receives] * (len(Role) - 1)]),
        curve_roles=np.repeat(list(Role), list(map(len, curves))),
        curve_owners=owners[chosen],
        curves=np.concatenate(curves),
        curve_bytes=np.pad(records["bytes"][sending], (0, len(chosen) - len(sending))),
    )


def _choose_sites(activity: Activity, names: re.Pattern[str]) -> Array:
    is_named = np.array([bool(names.fullmatch(name)) for name in activity.function_names], bool)
    return np.asarray(is_named[activity.site_functions])


def _average_rooted(activity: Activity, field: str) -> Array:
    """For each process, over its calls of collectives with a root."""
    is_rooted = _choose_sites(activity, ROOTED)
    sums, calls = (
        activity.add_by_process(activity.sites[n] * is_rooted / 1) for n in (field, "calls")
    )
    return np.asarray(sums / calls.clip(min=1))


def _list_memberships(activity: Activity, owners: Array, uses: Array, way: str) -> list[Array]:
    """For each communicator, the uses that have made collectives of that way."""
    used = np.flatnonzero(uses[f"{way}_root"]["count"] > 0)
    keys = uses["row_id"][used] + activity.jobs[owners[used]].astype(np.uint64)
    order = np.argsort(keys, kind="stable")
    return np.split(used[order], np.flatnonzero(np.diff(keys[order])) + 1) if len(used) else []


def _list_collective(activity: Activity) -> Channels:
    """A root is taken to have the children of a binomial tree, and those to be furthest ahead."""
    owners, uses = activity.times.read("use")
    moments, sizes = _average_rooted(activity, "moments"), _average_rooted(activity, "bytes")
    links: list[tuple[int, int]] = []  # of the receiver's use and the sender's
    curves = [np.zeros(0, find_dtype("mb_curve_t"))]
    for way in ("to", "from"):
        calls, first = uses[f"{way}_root"], len(links)
        for members in _list_memberships(activity, owners, uses, way):
            is_root = MOST_ROOTS * uses[f"{way}_self"][members] >= calls["count"][members]
            if len(np.unique(owners[members])) < len(members):
                continue  # threads take turns on it, so no one curve counts its calls
            for root in members[is_root][:MOST_ROOTS].tolist():
                others = members[members != root]
                if way == "from":
                    links += [(other, root) for other in others.tolist()]
                else:
                    children = others[np.argsort(moments[owners[others]])][
                        : len(others).bit_length()
                    ]
                    links += [(root, child) for child in children.tolist()]
        curves.append(calls[np.array(links[first:], dtype=int).ravel()])
    ends, joined = np.array(links, dtype=int).reshape(-1, 2), np.concatenate(curves)
    roles = np.tile([Role.POSTED, Role.SENT], len(ends))
    curve_owners = owners[ends.ravel()]
    return Channels(
        receivers=owners[ends[:, 0]],
        senders=owners[ends[:, 1]],
        bounds=uses["most_rooted_in_a_row"][ends[:, 1]] / 1,
        is_collective=np.ones(len(ends), dtype=bool),
        curve_channels=np.repeat(np.arange(len(ends)), 2),
        curve_roles=roles,
        curve_owners=curve_owners,
        curves=joined,
        curve_bytes=(joined["count"] * sizes[curve_owners] * (roles == Role.SENT)).astype(
            np.uint64
        ),
    )


def list_channels(activity: Activity) -> Channels:
    return _join([_list_point_to_point(activity), _list_collective(activity)])


def bound_collectives(activity: Activity) -> tuple[Array, Array]:
    """For each process: the entries of its open collectives, and those of ranks that run ahead.

    It takes one message from a rank for each call, which is too few for a call that is segmented.
    """
    owners, uses = activity.times.read("use")
    count = len(activity.processes)
    ahead = np.zeros(count)
    for way in ("to", "from"):
        for members in _list_memberships(activity, owners, uses, way):
            own = uses[members]
            as_root, calls = own[f"{way}_self"] / 1, own[f"{way}_root"]["count"] / 1
            in_a_row, others = own["most_rooted_in_a_row"], len(members) - 1
            # Inside a tree, a rank that is not the root passes its children's messages on.
            children = 1 if way == "from" else others.bit_length() * (others > 2)
            most = np.minimum(in_a_row, calls - as_root) * children
            most += np.minimum(in_a_row, as_root) * others * (way == "to")
            ahead += add_up(owners[members], most, count)
    peers = np.array([process.ranks - 1 for process in activity.processes])
    meets_all, overlaps = (
        activity.add_by_process(_choose_sites(activity, names)) > 0
        for names in (WITH_EVERY_RANK, NON_BLOCKING)
    )
    most_requests = np.bincount(activity.times.read("request")[0], minlength=count)
    at_once = np.where(overlaps, most_requests + 1, 1)
    return at_once * np.where(meets_all, peers, np.ceil(np.log2(peers + 1))), ahead


def count_unplaced_sends(activity: Activity) -> float:
    """Those whose receiver is not known, so that they might wait anywhere."""
    owners, records = activity.times.read("traffic")
    return float(records["sent"]["count"][activity.find_peers(owners, records["target"]) < 0].sum())
