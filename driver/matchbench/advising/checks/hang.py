"""Why did the job not finish?"""

from matchbench.advising.findings import HANG, Finding, Outcome
from matchbench.advising.subject import Subject
from matchbench.profiling.activity import Activity
from matchbench.profiling.folder import was_copied
from matchbench.profiling.output import find_failed_rank
from matchbench.profiling.standstill import Standstill

LAG = (
    " This file system cannot map files, so the ranks copied theirs every few seconds, and what "
    "they did after their last copy is unknown."
)


def _was_inside(activity: Activity, processes: list[int]) -> bool:
    """Some runtimes call exit for a scheduler's signal, wherever the program stands."""
    owners, threads = activity.times.read("thread")
    return not set(processes).isdisjoint(owners[threads["site"] > 0].tolist())


def check(subject: Subject) -> Outcome:
    activity = subject.activity
    if activity is None:
        return Outcome()
    unfinished = [
        at for at, p in enumerate(activity.processes) if p.timing and not p.timing.finished
    ]
    # A program that only leaves out MPI_Finalize has come to its own end.
    if activity.times.headers["has_exited"][unfinished].all() and not _was_inside(
        activity, unfinished
    ):
        return Outcome()
    # These take a third of a second to import.
    from matchbench.advising.hangs.causes import PROGRESSING, Investigation
    from matchbench.advising.hangs.telling import REMEDIES, Teller

    failed_rank = find_failed_rank(subject.output)
    investigation = Investigation(Standstill(activity), subject.profile.status, failed_rank)
    diagnosis, teller = investigation.diagnose(), Teller(investigation)
    is_stuck = diagnosis.cause != PROGRESSING
    finding = Finding(
        kind=HANG,
        text=teller.tell(diagnosis) + LAG * was_copied(subject.folder),
        share=float(is_stuck),
        places=teller.list_places(diagnosis),
        remedies=[REMEDIES[diagnosis.cause]],
        details=list(teller.list_groups(diagnosis)),
        decides=is_stuck,
        cause=diagnosis.cause,
        threads=list(teller.list_stances()),
    )
    return Outcome([finding])
