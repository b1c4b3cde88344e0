"""The profile subcommand."""

import os
import shlex
import shutil
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from matchbench.errors import DriverError, InputError, UnsupportedError, say
from matchbench.profiling import fingerprints, recording, summary
from matchbench.profiling.folder import explain_emptiness
from matchbench.profiling.instrument import (
    OB1,
    UCX,
    Instrument,
    check_engine,
    find_stack,
    predict_pml,
    trace_calls_too,
    use_pmpi,
    use_probe,
    use_probe_or_pmpi,
    use_ucx_probe,
)
from matchbench.profiling.profile import Profile
from matchbench.reporting.verdicts import printable
from matchbench.stacks import pml
from matchbench.stacks.engines import ENGINE_VARIABLE, OWN_ENGINE_VARIABLE, UCX_ENGINES

ROWS_IN_TERMINAL = 5
COMMAND_NOT_FOUND = 127
USUAL_TRACE_BYTES = 64 << 20
INFINIBAND_PORTS = "class/infiniband/*/ports/*/state"


def _warn_of_infiniband() -> None:
    ports = Path(os.environ.get("SYSFS_PATH", "/sys")).glob(INFINIBAND_PORTS)
    if any("ACTIVE" in port.read_text() for port in ports):
        say(
            "warning: --engine selects pml ob1, which may not use this host's InfiniBand as your "
            "usual runs do"
        )


def _choose_instrument(words: list[str], arguments: Namespace) -> Instrument:
    if arguments.engine and arguments.pmpi:
        raise InputError("--engine needs the probe, so it cannot go with --pmpi")
    stack = find_stack(words, arguments.mpicc)
    if arguments.pmpi:
        return use_pmpi(words, stack, "--pmpi was given")
    if not arguments.engine:
        return use_probe_or_pmpi(words, stack, arguments.ucx_source)
    if arguments.engine in UCX_ENGINES and predict_pml(words, stack) == UCX:
        try:
            instrument = use_ucx_probe(stack, arguments.ucx_source)
        except UnsupportedError as error:
            say(f"changing to pml {OB1} for this engine, because UCX has no probe here: {error}")
        else:
            say(
                f"keeping pml {UCX}; engines other than {' and '.join(UCX_ENGINES)} run under {OB1}"
            )
            return instrument
    instrument = use_probe(words, stack)
    check_engine(instrument, arguments.engine)
    _warn_of_infiniband()
    return instrument


def _name_engine(instrument: Instrument, asked_for: str | None) -> str:
    name = asked_for or os.environ.get(ENGINE_VARIABLE) or os.environ.get(OWN_ENGINE_VARIABLE)
    is_offered = instrument.probe_kind == OB1 or (instrument.probe_kind and name in UCX_ENGINES)
    return name if name and is_offered else "stock"


def _take_fingerprint(found: Profile, folder: Path) -> None:
    """Now, on the job's own hosts: advise may run later on a login node."""
    try:
        fingerprints.provide(found, folder)
    except (DriverError, OSError) as error:
        say(f"advise will have to take the fingerprint itself: {error}")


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
    instrument = _choose_instrument(words, arguments)
    if trace_bytes:
        instrument = trace_calls_too(instrument, words)
    engine = _name_engine(instrument, arguments.engine)
    instrument = replace(instrument, imposes_engine=bool(arguments.engine) or engine != "stock")
    found = recording.record(words, instrument, arguments.out, engine, trace_bytes)
    if found.source == "pmpi" and found.status == 0 and any(p.calls for p in found.processes):
        _take_fingerprint(found, arguments.out)
    if found.processes:
        parts = [*summary.describe(found), *map(str, summary.list_tables(found, ROWS_IN_TERMINAL))]
        folder = shlex.quote(str(arguments.out))
        parts.append(f"Next: matchbench advise {folder}, or matchbench report {folder}")
        say(printable("\n".join(parts)))
    elif instrument.probe_kind:
        say(
            f"{explain_emptiness(found)}, or chose another PML than {instrument.probe_kind}: "
            f"name it in {pml.VARIABLE}"
        )
    else:
        say(explain_emptiness(found))
    return found.status or 0
