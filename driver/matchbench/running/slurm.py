"""A study as one sbatch job, so that its variants share an allocation."""

import math
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from matchbench.errors import DriverError, InputError, UnsupportedError
from matchbench.files import PACKAGE, write_atomically
from matchbench.running.folder import name_folder
from matchbench.running.study import Study

SCRIPT = "job.sbatch"
WARNING_SECONDS = 120
SPARE_MINUTES = 10
USUAL_TIME = "1:00:00"
TIME = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?", re.ASCII)


@dataclass(frozen=True)
class Request:
    account: str | None
    partition: str | None
    nodes: int
    time: str
    extra: list[str]


def count_minutes(text: str) -> int:
    match = TIME.fullmatch(text)
    if match is None:
        raise InputError(f"--time: '{text}' is not MINUTES, HOURS:MINUTES:SECONDS or DAYS-HOURS")
    days, first, second, third = match.groups()
    starts_with_hours = days is not None or third is not None
    if starts_with_hours:
        return (int(days or 0) * 24 + int(first)) * 60 + int(second or 0)
    return int(first)


def spell_time(seconds: float) -> str:
    """A limit that leaves room for the job's own start, its last point and the report."""
    hours, minutes = divmod(math.ceil(seconds / 60) + SPARE_MINUTES, 60)
    return f"{hours}:{minutes:02d}:00"


def _directive(option: str) -> str:
    if not option.startswith("-") or re.search(r"[\x00-\x1f\\]", option):
        raise InputError(f"{option!r} cannot be written as an #SBATCH line")
    name, equals, value = option.partition("=")
    return f"#SBATCH {shlex.quote(name)}{equals}{shlex.quote(value) if equals else ''}"


def make_script(study: Study, request: Request, run_arguments: list[str]) -> str:
    options = [f"--job-name=matchbench-{name_folder(study.name)}"]
    options += [f"--account={request.account}"] if request.account else []
    options += [f"--partition={request.partition}"] if request.partition else []
    options += [f"--nodes={request.nodes}", "--exclusive", f"--time={request.time}"]
    options.append("--output=logs/slurm-%j.out")
    # Slurm may send the warning a minute early, which would leave a short job no time at all.
    if count_minutes(request.time) >= 10:
        options.append(f"--signal=B:USR1@{WARNING_SECONDS}")
    command = shlex.join([sys.executable, "-m", "matchbench", "run"])
    lines = [
        "#!/bin/bash",
        *map(_directive, options + request.extra),
        "",
        "# Every variant runs in this one allocation. On USR1 the driver finishes the pair that it",
        f"# has begun and stops. To resume, run 'sbatch {SCRIPT}' in this folder.",
        f"cd {shlex.quote(str(Path.cwd()))} || exit",
    ]
    if not (PACKAGE / "suite").is_dir():
        lines.append(f"export PYTHONPATH={shlex.quote(str(PACKAGE.parent))}")
    lines.append(" \\\n    ".join([f"exec {command}", *map(shlex.quote, run_arguments)]))
    return "\n".join(lines) + "\n"


def require_sbatch() -> None:
    if shutil.which("sbatch") is None:
        raise UnsupportedError("sbatch is not on PATH; --dry-run prints the job script")


def submit(script: str, out: Path, wait: bool) -> int:
    (out / "logs").mkdir(exist_ok=True)
    write_atomically(out / SCRIPT, script)
    status = subprocess.run(["sbatch", *(["--wait"] if wait else []), SCRIPT], cwd=out).returncode
    if status != 0 and not wait:
        raise DriverError(f"sbatch refused {out / SCRIPT}")
    return status
