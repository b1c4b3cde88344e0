"""Takes the fingerprint of a stack, and keeps it in the cache and beside a profile."""

import os
import tempfile
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from matchbench.errors import DriverError, UnsupportedError, say
from matchbench.files import read_text, write_atomically
from matchbench.instruments.interface import ENGINE_VARIABLE, PARAMETER_PREFIX
from matchbench.profiling.profile import Profile
from matchbench.running.outcomes import read_success
from matchbench.shell import quote_output
from matchbench.stacks import cache, pml, trial
from matchbench.stacks.building import build_program, build_suite, name_home
from matchbench.stacks.launchers import Launcher, choose_launcher
from matchbench.stacks.placement import Observation, find_mismatch
from matchbench.stacks.processes import MARK, run_launch
from matchbench.stacks.site import Site
from matchbench.stacks.stack import Stack, StackRequest, resolve_stack

RANKS = 2
LIMIT_SECONDS = 300
IN_PROFILE = "fingerprint.jsonl"
# The variables that can select another transport, and with it another way of matching. Those that
# place ranks are left out, because they would not fit a job of two.
TRANSPORT_VARIABLES = (
    *(f"OMPI_MCA_{name}" for name in ("pml", "btl", "mtl", "opal_common", "mca_base_component")),
    *("UCX_", "MPIR_CVAR_", "MPICH_", "MV2_", "MVP_", "FI_"),
    *("I_MPI_FABRICS", "I_MPI_SHM", "I_MPI_OFI"),
)


@dataclass(frozen=True)
class Fingerprint:
    records: str
    output: str
    kept: Path | None  # None where a structure is unknown


def select_transport(env: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in env.items()
        if name.startswith(TRANSPORT_VARIABLES)
        and (name == ENGINE_VARIABLE or not name.startswith(PARAMETER_PREFIX))
    }


def _choose_place(stack: Stack, site: Site, chosen_pml: str) -> Path:
    variables = select_transport(stack.env) | {pml.VARIABLE: chosen_pml}
    key = cache.make_key(sorted(variables.items()), site.lay_out(RANKS, False).hosts_used)
    return cache.choose_writable(f"{name_home(stack)}/fingerprints") / f"{key}.jsonl"


def take(stack: Stack, launcher: Launcher, site: Site) -> Fingerprint:
    launcher.require_program()
    name = build_suite(stack).manifest.fingerprinter
    program = build_program(stack, name)
    layout = site.lay_out(RANKS, threaded=False)
    env = stack.env | launcher.list_controls(layout) | {MARK: uuid.uuid4().hex}
    home = _choose_place(stack, site, "").parent
    home.mkdir(parents=True, exist_ok=True)
    # Beside its final place, because rank 0 may run on another host.
    with tempfile.TemporaryDirectory(prefix=".", dir=home) as scratch:
        records, log = Path(scratch) / "records", Path(scratch) / "log"
        say(f"timing the queues of {stack.version}; that takes up to half a minute")
        words = [*launcher.spell(layout, env, []), str(program), f"--json={records}"]
        run_launch(words, env, None, log, LIMIT_SECONDS)
        found, output = read_success(records), read_text(log)
        if found is None:
            trial.try_launch(launcher, layout, env, [])  # it may be the stack that is at fault
            own = [line for line in output.splitlines() if line.startswith(f"{name}: ")]
            raise DriverError(f"no fingerprint: {quote_output(own[0] if own else output)}")
        run, case = found
        if mismatch := find_mismatch(layout, 1, launcher, Observation.of(run["environment"])):
            raise UnsupportedError(f"wrong placement, so there is no fingerprint: {mismatch}")
        text, observed = read_text(records), case["observed"]
        if "unknown" in (observed["posted_structure"], observed["unexpected_structure"]):
            return Fingerprint(text, output, None)  # and an earlier, better one stays
        chosen_pml = run["environment"].get("pml") if stack.family.has_pml else ""
        return Fingerprint(text, output, records.replace(_choose_place(stack, site, chosen_pml)))


def read_job_transport(profile: Profile, folder: Path) -> dict[str, str]:
    """The variables that chose the transport, as the first traced rank 0 had them."""
    traces = (process.calls for process in profile.processes if process.rank == 0)
    paths = [(folder / calls.path).with_suffix(".settings") for calls in traces if calls]
    entries = paths[0].read_bytes().split(b"\0") if paths and paths[0].exists() else []
    settings = (os.fsdecode(entry).partition("=") for entry in entries)
    chosen = {pml.VARIABLE: profile.pml} if profile.pml else {}
    return select_transport({name: value for name, _, value in settings}) | chosen


def recreate_stack(profile: Profile, folder: Path) -> Stack:
    """The profile's MPI, with its job's transport in place of this shell's."""
    # Path.exists would raise where the MPI lies in another user's closed folder.
    is_here = os.path.exists(profile.mpicc)  # noqa: PTH110
    stack = resolve_stack(StackRequest(profile.mpicc)) if is_here else None
    if stack is None or stack.version != profile.library:
        raise UnsupportedError(f"{profile.library} is not at {profile.mpicc} on this machine")
    if not any(process.calls for process in profile.processes):
        return stack
    ours = select_transport(stack.env)
    env = {name: value for name, value in stack.env.items() if name not in ours}
    return replace(stack, env=env | read_job_transport(profile, folder))


def find_or_take(stack: Stack, launcher: Launcher, site: Site, chosen_pml: str) -> Path:
    """The one in the cache, else a new one."""
    place = _choose_place(stack, site, chosen_pml)
    kept = place if place.exists() else take(stack, launcher, site).kept
    if kept is None:
        raise UnsupportedError(
            "the fingerprint could not tell how this MPI matches; try again on a quieter machine"
        )
    return kept


def provide(profile: Profile, folder: Path) -> Path:
    """The one in the profile's folder, else the one in the cache, else a new one."""
    own = folder / IN_PROFILE
    if own.exists():
        return own
    stack = recreate_stack(profile, folder)
    kept = find_or_take(stack, choose_launcher("", stack), Site(), profile.pml)
    if not os.access(folder, os.W_OK):
        return kept
    write_atomically(own, read_text(kept))
    return own
