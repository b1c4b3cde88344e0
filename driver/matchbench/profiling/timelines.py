"""The queues over time, from the moments at which ranks sent and posted.

A message is taken to arrive as it is sent, and to match the oldest receive for its sender. The
marks leave each count uncertain, so a queue is given what it surely held on those terms.
"""

from dataclasses import dataclass

import numpy as np

from matchbench.profiling.activity import Activity, add_up
from matchbench.profiling.channels import ANY_SENDER, UNKNOWN_SENDER, Channels, Role
from matchbench.profiling.marks import Steps, list_rises, read_steps
from matchbench.profiling.times import Array


def accumulate(rises: Array, groups: Array) -> Array:
    """The running sum within each group, which lies together."""
    sums = np.cumsum(rises)
    firsts = np.flatnonzero(np.diff(groups, prepend=-1))
    return np.asarray(sums - np.repeat((sums - rises)[firsts], np.diff(firsts, append=len(sums))))


@dataclass(frozen=True)
class Timelines:
    """Events in the order of their receiver and time, with that receiver's levels after each."""

    receivers: Array
    seconds: Array
    sites: Array
    is_collective: Array
    senders: Array
    posted: Array
    unexpected: Array
    unexpected_bytes: Array
    unreceived_bound: Array  # of point-to-point messages; it holds whatever their tags
    between_hosts: Array  # the entries of both queues that are for other hosts' messages


def _list_events(activity: Activity, channels: Channels, is_chosen: Array) -> tuple[Steps, Array]:
    """With the position of each one's curve. They are in the order of their channel and time."""
    is_wanted = is_chosen[channels.receivers[channels.curve_channels]]
    wanted = np.flatnonzero(is_wanted & (channels.curves["count"] > 0))
    # A root's curve counts for the channel of each member, and is read once.
    keys = np.rec.fromarrays(
        [
            channels.curve_owners[wanted],
            channels.curves[wanted]["number"],
            channels.curves[wanted]["count"],
        ]
    )
    _, firsts, copies = np.unique(keys, return_index=True, return_inverse=True)
    own = wanted[firsts]
    steps = read_steps(
        activity, channels.curve_owners[own], channels.curves[own], channels.curve_bytes[own]
    )
    lengths = np.bincount(steps.curves)
    starts, lengths = (np.cumsum(lengths) - lengths)[copies], lengths[copies]
    curves = np.repeat(wanted, lengths)
    events = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(len(curves))
    order = np.lexsort((steps.seconds[events], channels.curve_channels[curves]))
    return Steps(*(column[events[order]] for column in vars(steps).values())), curves[order]


def _weigh_waiting(channels: Channels, steps: Steps, curves: Array, waiting: Array) -> Array:
    """The bytes of a channel's latest messages, which are the ones that wait."""
    is_send = channels.curve_roles[curves] == Role.SENT
    # The marks of a collective have no bytes, so its calls all get their mean.
    by_mean = steps.low * (channels.curve_bytes / channels.curves["count"].clip(min=1))[curves]
    rises = np.where(channels.is_collective[channels.curve_channels[curves]], by_mean, steps.bytes)
    counts, sizes = np.cumsum(steps.low * is_send), np.cumsum(rises * is_send)
    return np.asarray(sizes - np.interp(counts - waiting, np.r_[0, counts], np.r_[0, sizes]))


def trace(activity: Activity, channels: Channels, is_chosen: Array, most_open: Array) -> Timelines:
    """Of the chosen processes, of which at least one has a channel."""
    steps, curves = _list_events(activity, channels, is_chosen)
    own, roles = channels.curve_channels[curves], channels.curve_roles[curves]
    receivers, senders, bounds = (
        channels.receivers[own],
        channels.senders[own],
        channels.bounds[own],
    )
    is_collective, takes_any = channels.is_collective[own], senders == ANY_SENDER

    def count(role: Role) -> tuple[Array, Array]:
        is_own = roles == role
        return accumulate(steps.low * is_own, own), accumulate(steps.high * is_own, own)

    (sent_low, sent_high), (posted_low, posted_high), completed, withdrawn = map(count, Role)
    posted_low, posted_high = (posted_low - withdrawn[1]).clip(min=0), posted_high - withdrawn[0]
    waiting = np.minimum(sent_low - posted_high, bounds).clip(min=0)
    ahead = np.where(takes_any, posted_low - completed[1], posted_low - sent_high).clip(min=0)
    ahead *= ~is_collective & (senders != UNKNOWN_SENDER)
    is_far = (senders < 0) | (activity.hosts[senders.clip(min=0)] != activity.hosts[receivers])

    order = np.lexsort((steps.seconds, receivers))

    def add(levels: Array) -> Array:
        """Over the channels of each receiver."""
        return accumulate(list_rises(levels, own)[order], receivers[order])

    # Each sending thread may be inside a send that no count shows yet.
    is_sending = (channels.curve_roles == Role.SENT) / 1
    blocked = add_up(channels.curve_channels, is_sending, len(channels.bounds))[own]
    most = most_open[receivers[order]]
    all_waiting = add(waiting)
    open_for_any = np.minimum(add((posted_high - completed[0]) * takes_any), most)
    may_have_come = add((sent_high - posted_low).clip(min=0) * ~is_collective)
    idle_for_any = (add(ahead * takes_any) - may_have_come).clip(min=0)
    unexpected = (all_waiting - open_for_any).clip(min=0)
    unmatched_share = unexpected / all_waiting.clip(min=1)
    far = add(waiting * is_far) * unmatched_share + add(ahead * is_far * ~takes_any)
    return Timelines(
        receivers=receivers[order],
        seconds=steps.seconds[order],
        sites=steps.sites[order],
        is_collective=is_collective[order],
        senders=senders[order],
        posted=np.minimum(add(ahead * ~takes_any) + idle_for_any, most),
        unexpected=unexpected,
        unexpected_bytes=add(_weigh_waiting(channels, steps, curves, waiting)) * unmatched_share,
        unreceived_bound=add(
            np.minimum(sent_high + blocked - completed[0], bounds).clip(min=0) * ~is_collective
        ),
        between_hosts=(far + idle_for_any) * bool(activity.hosts.any()),
    )
