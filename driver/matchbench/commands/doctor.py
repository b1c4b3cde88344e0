"""What this stack can do, and how to get what it lacks. It compiles and launches small trials."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from matchbench.errors import UnsupportedError
from matchbench.instruments import interface
from matchbench.running.settings import take_inventory_alone
from matchbench.running.unknown_names import find_unknown_names
from matchbench.schedulers.interface import list_submitting
from matchbench.shell import ask
from matchbench.stacks import trial
from matchbench.stacks.building import find_built
from matchbench.stacks.families import OTHER
from matchbench.stacks.launchers import choose_launcher
from matchbench.stacks.openshmem import try_openshmem
from matchbench.stacks.packages import advise_install
from matchbench.stacks.placement import find_mismatch, parse_cpus
from matchbench.stacks.pml import excludes, observe_without_launcher, read_request
from matchbench.stacks.site import Site, count_cpus
from matchbench.stacks.stack import Stack, StackRequest, describe_wrong_library, resolve_stack
from matchbench.stacks.trial import TRIAL_RANKS
from matchbench.stacks.variables import base_environment
from matchbench.tuning import select_tuning

ANSWERS = {True: "yes", False: "NO", None: "?"}


@dataclass(frozen=True)
class Finding:
    subject: str
    holds: bool | None  # None where it is unknown
    detail: str
    essential: bool = False


def _check_tools(env: dict[str, str]) -> Iterator[Finding]:
    tools = {env.get("CC", "cc"): "cc", "cmake": "cmake", "pkg-config": "pkg-config"}
    for tool, need in tools.items():
        path = shutil.which(tool, path=env.get("PATH"))
        yield Finding(tool, path is not None, path or advise_install(need), essential=True)
    for library in ("hwloc", "jansson"):
        version = ask(["pkg-config", "--modversion", library], env).strip()
        yield Finding(library, bool(version), version or advise_install(library), essential=True)
    version = ask(["pkg-config", "--modversion", "lapack"], env).strip()
    lack = f"the programs that need it are left out; {advise_install('lapack')}"
    yield Finding("LAPACK", bool(version), version or lack)


def _check_launch(stack: Stack, how: str) -> Iterator[Finding]:
    """As a threaded benchmark would be started, which is where launchers differ most."""
    layout = Site().lay_out(TRIAL_RANKS, threaded=True)
    try:
        launcher = choose_launcher(how, stack)
        launcher.require_program()
        if launcher.scheduler and not launcher.scheduler.find_allocation(stack.env):
            # There it would queue a job.
            yield Finding("launch", None, f"under {launcher.name}; not tried outside an allocation")
            return
        ranks = trial.try_launch(launcher, layout, stack.env | launcher.list_controls(layout), [])
    except UnsupportedError as error:
        yield Finding("launch", False, str(error), essential=True)
        return
    yield Finding("launch", True, f"{TRIAL_RANKS} ranks start under {launcher.name}")
    mismatch = find_mismatch(layout, None, launcher, trial.observe(ranks))
    places = (f"{rank.host} with {len(parse_cpus(rank.cpus))} CPUs" for rank in ranks)
    seen = f"threaded ranks ran on {', and on '.join(places)}"
    yield Finding("placement", not mismatch, mismatch or seen)


def _check_probes(stack: Stack) -> Iterator[Finding]:
    """First the one that probe = "auto" would take here, and then each other."""
    subject, chosen = "depth and engines", None
    try:
        interface.require_open_mpi(stack)
        pml = observe_without_launcher(stack, [])
        yield Finding("PML", True, f"{pml} on this host")
        chosen = interface.require_probe(pml)
        chosen.check_fit(stack)
        yield Finding(subject, True, f"the {chosen.name} probe fits")
    except UnsupportedError as error:
        yield Finding(subject, False, f"{error}; times still work")
    if not stack.family.has_pml:
        return
    for probe in (probe for probe in interface.list_probes().values() if probe is not chosen):
        try:
            probe.check_fit(stack)
            yield Finding(f"{probe.name} probe", True, f"fits, for runs under pml {probe.pml}")
        except UnsupportedError as error:
            yield Finding(f"{probe.name} probe", False, str(error))


def _check_threads(stack: Stack) -> Finding:
    info = ask([stack.find_tool("ompi_info"), "--parsable"], stack.env)
    if "MPI_THREAD_MULTIPLE: yes" not in info:
        return Finding("threads", False, "use a threaded build")
    # Whichever PML this host chooses: a compute node may have a card that it lacks.
    for probe in interface.list_probes().values():
        if lack := probe.explain_lack_of_threads(stack):
            if excludes(read_request(stack), probe.pml):
                return Finding("threads", True, f"only while pml {probe.pml} stays off: {lack}")
            return Finding("threads", False, lack)
    return Finding("threads", True, "MPI_THREAD_MULTIPLE")


def _check_openshmem(stack: Stack) -> Iterator[Finding]:
    found = try_openshmem(stack)
    if not found.present:
        advice = advise_install("openshmem")
        yield Finding(
            "OpenSHMEM",
            False,
            f"{found.problem}; it comes with an Open MPI built --with-ucx: {advice}",
        )
    elif found.problem:
        yield Finding("OpenSHMEM", False, f"installed, but {found.problem}; see ucx_info -d")
    else:
        yield Finding("OpenSHMEM", True, f"starts under {found.launcher}")
        multiple = found.thread_level == "SHMEM_THREAD_MULTIPLE"
        lack = "" if multiple else " only, so threads cannot call it at the same time"
        yield Finding("OpenSHMEM threads", multiple, found.thread_level + lack)
        yield Finding("OpenSHMEM exit", not found.crashes, found.describe_exit())


def _check_names(stack: Stack) -> Iterator[Finding]:
    inventory = take_inventory_alone(stack)
    unknown = list(find_unknown_names(inventory))
    yield from (Finding("setting", False, str(each)) for each in unknown)
    if inventory is None:
        yield Finding("settings", None, "unchecked, because this MPI does not start by itself here")
    elif not unknown:
        yield Finding("settings", True, "no variable is unknown to a library that could be asked")


def _check_site(stack: Stack) -> Iterator[Finding]:
    for scheduler in list_submitting():
        path = shutil.which(scheduler.submitter)
        lack = f"no {scheduler.submitter}; matchbench run works without it"
        yield Finding(scheduler.name, path is not None, path or lack)
    hosts = Site().count_hosts()
    size = f"{hosts} with {count_cpus()} CPUs"
    yield Finding("hosts", hosts > 1, size if hosts > 1 else f"{size}; use submit, or run --hosts")
    tuning = " ".join(sorted(select_tuning(stack.env)))
    yield Finding("variables", True, f"recorded and forwarded: {tuning or 'none are set'}")
    built = find_built(stack)
    yield Finding("built", built is not None, str(built or "matchbench build does it, as does run"))


def examine(request: StackRequest, launcher: str) -> Iterator[Finding]:
    try:
        stack = resolve_stack(request, afresh=True)
    except UnsupportedError as error:
        yield Finding("MPI", False, f"{error}; to get one: {advise_install('mpi')}", essential=True)
        yield from _check_tools(base_environment())
        return
    name = stack.version if stack.family is not OTHER else f"other ({stack.version})"
    yield Finding("MPI", True, f"{name}: {stack.mpicc}, {stack.mpirun or 'no mpirun'}")
    if wrong := describe_wrong_library(stack):
        yield Finding("MPI's library", False, wrong, essential=True)
    yield from _check_tools(stack.env)
    yield from _check_launch(stack, launcher)
    if stack.family.has_pml:
        yield _check_threads(stack)
    yield from _check_probes(stack)
    yield from _check_openshmem(stack)
    for instrument in interface.list_instruments():
        yield from (Finding(*check) for check in instrument.examine(stack))
    yield from _check_names(stack)
    yield from _check_site(stack)


def print_findings(request: StackRequest, launcher: str) -> int:
    status = 0
    for finding in examine(request, launcher):
        print(f"{ANSWERS[finding.holds]:4} {finding.subject:18} {finding.detail}")
        if finding.essential and not finding.holds:
            status = UnsupportedError.status
    return status
