"""A study as one batch job, so that its variants share an allocation."""

import math
import shlex
import shutil
import sys
from pathlib import Path

from matchbench.errors import DriverError, UnsupportedError
from matchbench.files import PACKAGE, write_atomically
from matchbench.schedulers.interface import JobRequest, Scheduler, list_submitting

LOG_FOLDER = "logs"
USUAL_TIME = "1:00:00"
SPARE_MINUTES = 10
WARNING_SECONDS = 120
# A scheduler may send the warning a minute early, which would leave a short job no time at all.
LEAST_MINUTES_FOR_A_WARNING = 10


def choose_scheduler(must_be_here: bool) -> Scheduler:
    """The one that is installed. For a script that is only printed, any will do."""
    candidates = list_submitting()
    installed = [scheduler for scheduler in candidates if shutil.which(scheduler.submitter)]
    if must_be_here and not installed:
        programs = " or ".join(scheduler.submitter for scheduler in candidates)
        raise UnsupportedError(f"{programs} is not on PATH; --dry-run prints the job script")
    return (installed or candidates)[0]


def spell_time(seconds: float) -> str:
    """A limit that leaves room for the job's own start, its last point and the report."""
    hours, minutes = divmod(math.ceil(seconds / 60) + SPARE_MINUTES, 60)
    return f"{hours}:{minutes:02d}:00"


def choose_warning(minutes: int) -> int:
    return WARNING_SECONDS if minutes >= LEAST_MINUTES_FOR_A_WARNING else 0


def make_script(scheduler: Scheduler, request: JobRequest, words: list[str]) -> str:
    """`words` are a subcommand and its arguments."""
    subcommand, *run_arguments = words
    command = shlex.join([sys.executable, "-m", "matchbench", subcommand])
    again = f"{scheduler.submitter} {scheduler.script_name}"
    lines = [
        "#!/bin/bash",
        *scheduler.spell_directives(request),
        "",
        "# Every variant runs in this one allocation. On USR1 the driver finishes the pair that it",
        f"# has begun and stops. To resume, run '{again}' in this folder.",
        f"cd {shlex.quote(str(Path.cwd()))} || exit",
    ]
    if not (PACKAGE / "suite").is_dir():
        lines.append(f"export PYTHONPATH={shlex.quote(str(PACKAGE.parent))}")
    lines.append(" \\\n    ".join([f"exec {command}", *map(shlex.quote, run_arguments)]))
    return "\n".join(lines) + "\n"


def submit(scheduler: Scheduler, script: str, out: Path, wait: bool) -> int:
    (out / LOG_FOLDER).mkdir(exist_ok=True)
    write_atomically(out / scheduler.script_name, script)
    status = scheduler.submit(out, wait)
    if status != 0 and not wait:
        raise DriverError(f"{scheduler.submitter} refused {out / scheduler.script_name}")
    return status
