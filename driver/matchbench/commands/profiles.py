"""The profile subcommand."""

import os
import shlex
import shutil
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from matchbench.advising.account_text import list_time_tables
from matchbench.advising.subject import Subject
from matchbench.errors import DriverError, InputError, say
from matchbench.instruments.interface import ENGINE_VARIABLE, OWN_ENGINE_VARIABLE, STOCK_ENGINE
from matchbench.profiling import recording, setups, summary, surveys
from matchbench.profiling.folder import explain_emptiness
from matchbench.profiling.profile import Profile
from matchbench.profiling.setups import Setup
from matchbench.reporting.verdicts import printable
from matchbench.running.settings import take_inventory_alone
from matchbench.running.unknown_names import find_unknown_names
from matchbench.stacks import pml
from matchbench.stacks.stopping import StoppedError
from matchbench.tuning import select_tuning

ROWS_IN_TERMINAL = 5
COMMAND_NOT_FOUND = 127
USUAL_TRACE_BYTES = 64 << 20


def _choose_setup(words: list[str], arguments: Namespace) -> Setup:
    if arguments.engine and arguments.pmpi:
        raise InputError("--engine needs the probe, so it cannot go with --pmpi")
    stack, sources = setups.find_stack(words, arguments.mpicc), dict(arguments.sources)
    if arguments.pmpi:
        return setups.use_tracer(stack, "--pmpi was given")
    if arguments.engine:
        return setups.use_engine(arguments.engine, words, stack, sources)
    return setups.use_what_fits(words, stack, sources)


def _name_engine(setup: Setup, asked_for: str | None) -> str:
    name = asked_for or os.environ.get(ENGINE_VARIABLE) or os.environ.get(OWN_ENGINE_VARIABLE)
    return name if name and setup.probe and setup.probe.offers(name) else STOCK_ENGINE


def _warn_of_unknown_names(words: list[str], setup: Setup) -> None:
    """With the variables that the command itself sets."""
    stack = replace(setup.stack, env=setup.stack.env | pml.read_settings(words))
    if select_tuning(stack.env):
        for unknown in find_unknown_names(take_inventory_alone(stack)):
            say(f"warning: {unknown}")


def _survey(found: Profile, folder: Path) -> list[summary.Table]:
    """Now, on the job's own hosts: advise may run later on a login node."""
    try:
        subject = Subject(found, folder)
        tables = list(list_time_tables(subject, ROWS_IN_TERMINAL))
        if not found.was_probed and any(process.calls for process in found.processes):
            surveys.provide(subject.fingerprint, found, folder)
    except StoppedError:
        raise
    except (DriverError, OSError) as error:
        say(f"advise will have to survey this MPI itself: {error}")
        return []
    return tables


def profile(arguments: Namespace) -> int:
    words = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    if not words:
        raise InputError(
            "name the command, as in: matchbench profile --out DIR -- mpirun ./program"
        )
    if shutil.which(words[0]) is None:
        say(f"{words[0]}: command not found")
        return COMMAND_NOT_FOUND
    recording.refuse_used_folder(arguments.out)
    trace_bytes = arguments.trace_cap or (USUAL_TRACE_BYTES if arguments.trace else 0)
    setup = setups.add_tracer(_choose_setup(words, arguments))
    _warn_of_unknown_names(words, setup)
    engine = _name_engine(setup, arguments.engine)
    setup = replace(setup, imposes_engine=bool(arguments.engine) or engine != STOCK_ENGINE)
    found = recording.record(words, setup, arguments.out, engine, trace_bytes)
    if not found.processes:
        say(explain_emptiness(found, arguments.out))
        return found.status or 0
    tables = _survey(found, arguments.out) if found.status == 0 else []
    tables += summary.list_tables(found, ROWS_IN_TERMINAL)
    folder = shlex.quote(str(arguments.out))
    ending = f"Next: matchbench advise {folder}, or matchbench report {folder}"
    say(printable("\n\n".join(["\n".join(summary.describe(found)), *map(str, tables), ending])))
    return found.status or 0
