"""LSF: a job's hosts."""

from collections import Counter
from collections.abc import Mapping

from matchbench.errors import InputError
from matchbench.schedulers.interface import Allocation, Scheduler


def _count_slots(env: Mapping[str, str]) -> Counter[str]:
    """For each host, beginning with the one that runs the job's script."""
    words = env.get("LSB_MCPU_HOSTS", "").split()
    if not words:
        # This names a host once for each slot, and LSF leaves it out where it exceeds 4,096 bytes.
        return Counter(env.get("LSB_HOSTS", "").split())
    hosts, counts = words[::2], words[1::2]
    if len(hosts) != len(counts) or not all(map(str.isdecimal, counts)):
        raise InputError("LSB_MCPU_HOSTS does not hold pairs of a host and its slots, as 'a 4 b 4'")
    slots: Counter[str] = Counter()
    for host, count in zip(hosts, counts, strict=True):
        slots[host] += int(count)
    return slots


class Lsf(Scheduler):
    name = "LSF"

    def find_allocation(self, env: Mapping[str, str]) -> Allocation | None:
        job, slots = env.get("LSB_JOBID"), list(_count_slots(env).values())
        # Under IBM's Cluster System Management the script has one slot on a launch node, which
        # runs no ranks and has other CPUs. Elsewhere a first host with one slot is like any other.
        if "CSM_ALLOCATION_ID" in env and len(slots) > 1 and slots[0] == 1:
            return Allocation(job, len(slots) - 1, min(slots[1:]))
        return Allocation(job, len(slots)) if slots else None


SCHEDULER = Lsf()
