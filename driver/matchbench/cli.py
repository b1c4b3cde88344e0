"""The matchbench command."""

import argparse
import math
import os
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from matchbench import __version__, commands
from matchbench.errors import DriverError, InputError, say
from matchbench.profiling import commands as profile_commands
from matchbench.running.study import list_bundled


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of at least 1")
    return int(text)


def _percent(text: str) -> float:
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a percentage above 0")
    return value


def _size(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,12})(?:([kmg])(?:ib)?|b)?", text.lower())
    size = int(found[1]) << 10 * " kmg".index(found[2] or " ") if found else 0
    if not 64 << 10 <= size <= 4 << 30:
        raise argparse.ArgumentTypeError(f"'{text}' is not a size from 64K to 4G")
    return size


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name, value


def _add_tolerance(parser: argparse.ArgumentParser) -> None:
    meaning = "the change that counts as none (default 5)"
    parser.add_argument("--tolerance", type=_percent, default=5.0, metavar="PERCENT", help=meaning)


def _add_study_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", help=f"a TOML file, or one of: {', '.join(list_bundled())}")
    add("--out", type=Path, required=True, metavar="DIR", help="the same folder again resumes")
    add("--quick", action="store_true", help="the study's small form")
    add("--launcher", choices=["mpirun", "srun"], default="mpirun")
    add("--launches", type=_count, metavar="N", help="of each point; more adds them to the folder")
    meaning = "one of the study's parameters"
    add("--set", type=_assignment, action="append", default=[], metavar="NAME=VALUE", help=meaning)
    add("--dry-run", action="store_true", help="build and check, then print instead of running")
    _add_tolerance(parser)


def _add_slurm_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--account")
    add("--partition")
    add("--nodes", type=_count, default=2, help="default 2")
    add("--time", default="1:00:00", help="the job's limit, as sbatch takes it (default 1:00:00)")
    meaning = "another #SBATCH line, as in --sbatch=--qos=debug"
    add("--sbatch", action="append", default=[], metavar="OPTION", help=meaning)
    add("--wait", action="store_true", help="return when the job ends, with its status")


def _add_profile_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--out", type=Path, required=True, metavar="DIR", help="every rank must be able to write it"
    )
    add("--trace", action="store_true", help="also record the events, for a replay")
    add("--trace-cap", type=_size, metavar="SIZE", help="of each rank's trace (default 64M)")
    add("--engine", type=str.lower, metavar="NAME", help="to match with (default stock)")
    add("--pmpi", action="store_true", help="preload the PMPI library, and leave the MPI as it is")
    add("--mpicc", metavar="PATH", help="default: the one beside the command's launcher")
    add("words", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="as you would type it")


def _add_advise_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", type=Path, metavar="DIR")
    meaning = "run the command again in pairs; exit 1 if they disagree, 3 if inconclusive"
    add("--verify", action="store_true", help=meaning)
    add("--pairs", type=_count, default=20, metavar="N", help="for --verify (default 20)")
    add("--model", type=Path, metavar="FILE", help="from matchbench train")
    add("--json", type=Path, metavar="FILE")


def _add_train_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="the same folder again resumes")
    add("--quick", action="store_true", help="four workloads, to try the command")
    add("--pairs", type=_count, default=15, metavar="N", help="the most for a label (default 15)")
    add("--launch", metavar="COMMAND", help="starts 2 ranks (default: mpirun -np 2 --bind-to none)")
    add("--mpicc", metavar="PATH")
    add("--runs", type=Path, metavar="FILE", help="fit to this runs.jsonl, and measure nothing")


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="matchbench", description="Runs, compares and reports studies of MPI message matching."
    )
    parser.add_argument("--version", action="version", version=f"matchbench {__version__}")
    subcommands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        return subcommands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    doctor = add("doctor", "say what this stack can do, and how to get what it lacks")
    build = add("build", "build the suite and the probe for one MPI, into the cache")
    for subcommand in (doctor, build):
        subcommand.add_argument("--mpicc", default="mpicc", metavar="PATH")
    build.add_argument("--ucx", action="store_true", help="also build the UCX probe")

    run = add("run", "run a study, and end with its verdict and report")
    _add_study_arguments(run)
    meaning = "hosts to use, where no batch system names them"
    run.add_argument("--hosts", type=lambda text: text.split(","), default=[], help=meaning)

    submit = add("submit", "run a study as one Slurm job")
    _add_study_arguments(submit)
    _add_slurm_arguments(submit)

    compare = add("compare", "exit 0 for no regression, 1 for a regression, 3 for inconclusive")
    compare.add_argument("a", type=Path, metavar="A", help="results or OSU output: the baseline")
    meaning = "the same, to judge; without it, A is a study of two variants"
    compare.add_argument("b", type=Path, nargs="?", metavar="B", help=meaning)
    compare.add_argument("--json", type=Path, metavar="FILE")
    compare.add_argument("--junit", type=Path, metavar="FILE")
    _add_tolerance(compare)

    report = add("report", "write one offline HTML page, with its plots also as files")
    report.add_argument("results", type=Path, metavar="DIR")
    report.add_argument("--out", type=Path, metavar="DIR", help="default: beside the results")
    report.add_argument("--plots", type=_count, metavar="N", help="the most to draw (default 24)")
    _add_tolerance(report)

    export = add("export", "write one row of CSV for each sample")
    export.add_argument("results", type=Path, metavar="DIR")
    export.add_argument("--csv", type=Path, required=True, metavar="FILE")

    _add_profile_arguments(add("profile", "profile the matching of an unmodified program"))
    _add_advise_arguments(add("advise", "say which engine suits a profile, and why"))
    _add_train_arguments(add("train", "measure training runs here, and fit the advice to them"))
    return parser


def execute(words: Sequence[str] | None = None) -> int:
    arguments = _make_parser().parse_args(words)
    try:
        home = commands if hasattr(commands, arguments.command) else profile_commands
        return int(getattr(home, arguments.command)(arguments))
    except DriverError as error:
        say(str(error))
        return error.status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        say(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return InputError.status
    except KeyboardInterrupt:
        say("interrupted")
        return 128 + signal.SIGINT


def main() -> NoReturn:
    sys.exit(execute())
