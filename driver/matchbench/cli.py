"""The matchbench command."""

import argparse
import importlib
import io
import math
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from matchbench import __version__
from matchbench.errors import DriverError, InputError, say
from matchbench.explaining import USUAL_BUDGET
from matchbench.files import NO_ROOM, list_bundled
from matchbench.units import parse_duration, parse_size

# Each command's module in matchbench.commands. Only the one in use is imported, with its libraries.
MODULES = {
    "doctor": "stacks",
    "build": "stacks",
    "fingerprint": "fingerprint",
    "run": "studies",
    "submit": "studies",
    "explain": "explanations",
    "compare": "results",
    "history": "histories",
    "report": "results",
    "export": "results",
    "profile": "profiles",
    "advise": "advice",
    "train": "training",
}

RESUMING_FOLDER = "the folder for the results; giving the same one again resumes the run"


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
    with suppress(ValueError):
        size = parse_size(text)
        if parse_size("64K") <= size <= parse_size("4G"):
            return size
    raise argparse.ArgumentTypeError(f"'{text}' is not a size from 64K to 4G")


def _duration(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"'{text}' {error}") from None


def _launcher(text: str) -> str:
    from matchbench.stacks.launchers import check_launcher

    try:
        return check_launcher(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _source(text: str) -> Path:
    if not os.access(text, os.R_OK):
        raise argparse.ArgumentTypeError(f"cannot read {text}")
    return Path(text).absolute()


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name, value


def _add_tolerance(parser: argparse.ArgumentParser) -> None:
    meaning = "a change of up to this many percent counts as none (default 5)"
    parser.add_argument("--tolerance", type=_percent, default=5.0, metavar="PERCENT", help=meaning)


def _add_only(parser: argparse.ArgumentParser) -> None:
    meaning = (
        "take only the points that match every word, as in 'latency size=16K'. A word is part of a "
        "benchmark's name, a parameter's value, or NAME=VALUE, and may hold a *. Repeat the "
        "option for more points"
    )
    parser.add_argument("--only", action="append", default=[], metavar="PATTERN", help=meaning)


def _add_mpicc(parser: argparse.ArgumentParser) -> None:
    meaning = "the MPI's compiler wrapper (default: mpicc, or cc in Cray's environment)"
    parser.add_argument("--mpicc", default="", metavar="PATH", help=meaning)


def _add_json(parser: argparse.ArgumentParser, what: str = "the answer as JSON") -> None:
    meaning = f"write {what} to this file, or with - to standard output"
    parser.add_argument("--json", type=Path, metavar="FILE", help=meaning)


def _add_launcher(parser: argparse.ArgumentParser) -> None:
    meaning = (
        "start ranks by mpirun, srun, or a template such as 'aprun -n {ranks} -N {ranks_per_host}' "
        "(default: the MPI's own, or else srun). A template may also hold {cpus_per_rank}, {hosts} "
        "for their number and {host_list} from --hosts. No shell reads it"
    )
    parser.add_argument("--launcher", type=_launcher, default="", help=meaning)


def _add_hosts(parser: argparse.ArgumentParser) -> None:
    meaning = "the hosts to use, with commas between them, where no scheduler names them"
    parser.add_argument("--hosts", type=lambda text: text.split(","), default=[], help=meaning)


def _add_ucx_source(parser: argparse.ArgumentParser) -> None:
    meaning = "the source of the MPI's own UCX, for its probe (default: download it)"
    parser.add_argument(
        "--ucx-source",
        dest="sources",  # by the instrument that is built from each
        type=lambda text: ("ucx", _source(text)),
        action="append",
        default=[],
        metavar="PATH",
        help=meaning,
    )


def _add_build_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    meaning = "also build the UCX probe"
    add("--ucx", dest="probes", action="append_const", const="ucx", default=[], help=meaning)
    _add_ucx_source(parser)
    meaning = "the source of Open MPI, for its probe (default: download it)"
    add("--source", type=_source, metavar="PATH", help=meaning)
    meaning = (
        "first build a private Open MPI, for one that cannot take the ob1 probe, and print its "
        "mpicc"
    )
    add("--full", action="store_true", help=meaning)
    meaning = "the version of Open MPI that --full builds"
    add("--version", dest="openmpi_version", default="", metavar="X.Y.Z", help=meaning)


def _add_study_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", help=f"a TOML file, or one of: {', '.join(list_bundled())}")
    add("--out", type=Path, required=True, metavar="DIR", help=RESUMING_FOLDER)
    add("--quick", action="store_true", help="run the study's small form, which fits a laptop")
    add("--mpicc", default="", metavar="PATH", help="the MPI of the variants that name none")
    _add_launcher(parser)
    _add_only(parser)
    meaning = "warn, and do not stop, where ranks land elsewhere than intended"
    add("--any-placement", action="store_true", help=meaning)
    _add_ucx_source(parser)
    add(
        "--launches",
        type=_count,
        metavar="N",
        help="launch each point so often, in place of the study's budget; a larger N adds the rest",
    )
    meaning = (
        "run for this long, such as 90s, 15m or 1h30m, plus at most a tenth; points that are "
        "decided drop out"
    )
    add("--budget", type=_duration, metavar="TIME", help=meaning)
    meaning = "whether the variants' jobs take turns (the default), or each launch runs alone"
    add("--pairing", type=str.lower, choices=["turns", "apart"], help=meaning)
    meaning = "set one of the study's parameters"
    add("--set", type=_assignment, action="append", default=[], metavar="NAME=VALUE", help=meaning)
    add(
        "--dry-run",
        action="store_true",
        help="build and check, and then print the commands and how long they will take",
    )
    _add_tolerance(parser)


def _add_job_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--account", help="the account to charge")
    add("--partition", help="the partition to run in")
    add("--nodes", type=_count, default=2, help="the number of whole nodes (default 2)")
    add(
        "--time",
        help=(
            "the job's time limit, as sbatch takes it (default: the budget plus 10 minutes, or "
            "an hour)"
        ),
    )
    meaning = "add an #SBATCH line, as in --sbatch=--qos=debug"
    add("--sbatch", action="append", default=[], metavar="OPTION", help=meaning)
    add(
        "--wait",
        action="store_true",
        help="wait for the job, print its answer, and exit with its status",
    )


def _add_profile_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="the folder for the profile, which every rank must be able to write",
    )
    add(
        "--trace",
        action="store_true",
        help="also record the order of the calls, so that advise can replay changes to the program",
    )
    add(
        "--trace-cap",
        type=_size,
        metavar="SIZE",
        help="the largest size of each rank's trace, from 64K to 4G (default 64M)",
    )
    add(
        "--engine",
        type=str.lower,
        metavar="NAME",
        help=(
            "match with this engine. stock and auto keep pml ucx, and any other selects pml ob1, "
            "which may change the transport"
        ),
    )
    add(
        "--pmpi",
        action="store_true",
        help="leave out the probe, and use only the preloaded PMPI library",
    )
    add(
        "--mpicc",
        metavar="PATH",
        help="the program's MPI (default: the one beside the command's launcher)",
    )
    _add_ucx_source(parser)
    add(
        "words",
        nargs=argparse.REMAINDER,
        metavar="-- COMMAND",
        help="the command that starts the job, as you would type it",
    )


def _add_advise_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", type=Path, metavar="DIR", help="a profile's folder")
    meaning = "profiles of the same program at other sizes"
    add("others", type=Path, nargs="*", default=[], metavar="DIR", help=meaning)
    add(
        "--ranks",
        type=_count,
        metavar="N",
        help="project the queues of three profiles to this size",
    )
    add(
        "--ranks-per-card",
        type=_count,
        metavar="R",
        help=(
            "the number of ranks that share a card (default: 1 for --limit, and any from 1 to "
            "256 for --card)"
        ),
    )
    limits = parser.add_mutually_exclusive_group()
    limits.add_argument(
        "--card",
        type=str.lower,
        metavar="NAME",
        help="say whether the queues fit this card, such as slingshot",
    )
    limits.add_argument(
        "--limit",
        type=_count,
        metavar="ENTRIES",
        help="say whether the queues fit a card with so many entries",
    )
    add(
        "--output",
        type=Path,
        metavar="FILE",
        help="a saved copy of the job's output, which profile cannot read from a terminal",
    )
    meaning = (
        "time the command with and without the advised engine or PML; it must be safe to repeat. "
        "Exit 0 if that agrees with the advice, 1 if not, 3 if it is inconclusive, and 77 if "
        "there is nothing to run"
    )
    add("--verify", action="store_true", help=meaning)
    add(
        "--pairs",
        type=_count,
        default=20,
        metavar="N",
        help="the pairs of launches for --verify (default 20)",
    )
    add(
        "--simulate",
        action="store_true",
        help="take the time in matching from a replay of the calls, even where it was measured",
    )
    add(
        "--predictors",
        action="store_true",
        help=(
            "show what each predictor, the hints paper's classifiers included, would advise; "
            "none decides"
        ),
    )
    add(
        "--model",
        type=Path,
        metavar="FILE",
        help="use predictors from matchbench train; implies --predictors",
    )
    _add_json(parser)


def _add_train_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help=RESUMING_FOLDER)
    add("--quick", action="store_true", help="use only four workloads, to try the command")
    add(
        "--pairs",
        type=_count,
        default=15,
        metavar="N",
        help="the most pairs of launches that may go into labelling one run (default 15)",
    )
    add(
        "--launch",
        metavar="COMMAND",
        help="the command that starts 2 ranks (default: mpirun -np 2 --bind-to none)",
    )
    add("--mpicc", metavar="PATH", help="the MPI's compiler wrapper")
    add("--runs", type=Path, metavar="FILE", help="fit to this runs.jsonl, and measure nothing")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="matchbench", description="Runs, compares and reports studies of MPI message matching."
    )
    parser.add_argument("--version", action="version", version=f"matchbench {__version__}")
    subcommands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        return subcommands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    doctor = add("doctor", "say what this stack can do, and how to get what it lacks")
    build = add("build", "build the suite and the probe for one MPI, into the cache")
    _add_mpicc(doctor)
    _add_launcher(doctor)
    _add_mpicc(build)
    _add_build_arguments(build)

    run = add("run", "run a study, and end with its answer and report")
    _add_study_arguments(run)
    _add_hosts(run)

    fingerprint = add("fingerprint", "find out how this MPI matches, from timing alone")
    _add_mpicc(fingerprint)
    fingerprint.add_argument(
        "--json", type=Path, metavar="FILE", help="write its records to this file"
    )
    _add_launcher(fingerprint)
    _add_hosts(fingerprint)

    submit = add("submit", "run a study, or explain the one in --out, as one Slurm job")
    _add_study_arguments(submit)
    _add_job_arguments(submit)

    compare = add(
        "compare",
        "judge one side against another: exit 0 for no regression, 1 for a regression, and 3 "
        "if it is inconclusive",
    )
    compare.add_argument(
        "a",
        type=Path,
        metavar="A",
        help="the baseline: a file or folder of results, or of OSU, IMB or SMB logs",
    )
    meaning = (
        "the side to judge; without it, each variant of the study in A is judged against the first"
    )
    compare.add_argument("b", type=Path, nargs="?", metavar="B", help=meaning)
    _add_json(compare)
    meaning = (
        "write JUnit XML, in which a regression is a failure and an inconclusive verdict an error"
    )
    compare.add_argument("--junit", type=Path, metavar="FILE", help=meaning)
    _add_tolerance(compare)
    _add_only(compare)

    explain = add("explain", "find the settings that mend a study's regressions")
    explain.add_argument(
        "results", type=Path, metavar="DIR", help="the folder of a study with two variants"
    )
    meaning = (
        f"the longest that it may search (default {USUAL_BUDGET}); the same command goes on from "
        "there"
    )
    explain.add_argument(
        "--budget", type=_duration, default=USUAL_BUDGET, metavar="TIME", help=meaning
    )
    _add_json(explain)
    _add_tolerance(explain)

    history = add("history", "judge the latest of many runs, and date each lasting change")
    history.add_argument(
        "results", type=Path, metavar="DIR", help="a folder with a subfolder for each run"
    )
    _add_json(history)
    _add_tolerance(history)
    _add_only(history)

    report = add("report", "write one offline HTML page, with its plots also as files")
    report.add_argument(
        "results", type=Path, metavar="DIR", help="results, a folder of runs, or a profile"
    )
    report.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="the folder for report.html (default: beside the results)",
    )
    report.add_argument(
        "--plots", type=_count, metavar="N", help="draw at most so many plots (default 24)"
    )
    _add_tolerance(report)

    export = add("export", "write one row of CSV for each sample")
    export.add_argument("results", type=Path, metavar="DIR", help="results, or a folder of runs")
    meaning = "the file to write. Text that a spreadsheet would run gets a leading apostrophe"
    export.add_argument("--csv", type=Path, required=True, metavar="FILE", help=meaning)

    _add_profile_arguments(
        add("profile", "run an unmodified program, and record where its time in MPI goes")
    )
    _add_advise_arguments(
        add("advise", "say what cost time in a profile or why the job hung, and what would help")
    )
    _add_train_arguments(
        add(
            "train",
            "measure 63 training runs here, and fit the predictors to them; it needs pip "
            "install '.[train]'",
        )
    )
    return parser


def execute(words: Sequence[str] | None = None) -> int:
    arguments = make_parser().parse_args(words)
    try:
        module = importlib.import_module(f"matchbench.commands.{MODULES[arguments.command]}")
        status = int(getattr(module, arguments.command)(arguments))
        sys.stdout.flush()  # or a failure to write would come too late to be handled
        return status
    except DriverError as error:
        say(str(error))
        return error.status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        say(
            f"{problem}; make room there, and run this again" if error.errno in NO_ROOM else problem
        )
        return InputError.status
    except KeyboardInterrupt:
        say("interrupted")
        return 128 + signal.SIGINT


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may not have every character
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(execute())
    except Exception:  # Python would exit 1, which means a regression
        traceback.print_exc()
        say("internal error, so there is no verdict; please report the lines above")
        sys.exit(os.EX_SOFTWARE)
