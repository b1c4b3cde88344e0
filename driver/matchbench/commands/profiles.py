"""The profile subcommand."""

import os
import shlex
import shutil
from argparse import Namespace
from pathlib import Path

from matchbench.errors import InputError, say
from matchbench.profiling import recording, summary
from matchbench.profiling.folder import explain_emptiness
from matchbench.profiling.instrument import (
    ENGINE_VARIABLE,
    check_engine,
    find_stack,
    use_pmpi,
    use_probe,
    use_probe_or_pmpi,
)
from matchbench.reporting.verdicts import printable

ROWS_IN_TERMINAL = 5
COMMAND_NOT_FOUND = 127
INFINIBAND_PORTS = "class/infiniband/*/ports/*/state"


def _warn_of_infiniband() -> None:
    ports = Path(os.environ.get("SYSFS_PATH", "/sys")).glob(INFINIBAND_PORTS)
    if any("ACTIVE" in port.read_text() for port in ports):
        say(
            "warning: the probe selects pml ob1, which may not use this host's InfiniBand as your "
            "usual runs do; --pmpi leaves the transport alone"
        )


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
    trace_bytes = arguments.trace_cap or (64 << 20 if arguments.trace else 0)
    needs_probe = bool(trace_bytes or arguments.engine)
    if needs_probe and arguments.pmpi:
        raise InputError("--trace and --engine need the probe, so they cannot go with --pmpi")
    stack = find_stack(words, arguments.mpicc)
    if needs_probe:
        instrument = use_probe(words, stack)
    elif arguments.pmpi:
        instrument = use_pmpi(words, stack, "--pmpi was given")
    else:
        instrument = use_probe_or_pmpi(words, stack)
    if not instrument.why_no_probe:
        _warn_of_infiniband()
    if arguments.engine:
        check_engine(instrument, arguments.engine)
    engine = arguments.engine or os.environ.get(ENGINE_VARIABLE, "stock")
    found = recording.record(words, instrument, arguments.out, engine, trace_bytes)
    if found.processes:
        parts = [*summary.describe(found), *map(str, summary.list_tables(found, ROWS_IN_TERMINAL))]
        folder = shlex.quote(str(arguments.out))
        parts.append(f"Next: matchbench advise {folder}, or matchbench report {folder}")
        say(printable("\n".join(parts)))
    else:
        say(explain_emptiness(found))
    return found.status or 0
