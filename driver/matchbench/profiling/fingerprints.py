"""Takes the fingerprint of a stack: how it keeps its queues, found by timing."""

from dataclasses import dataclass
from pathlib import Path

from matchbench.errors import DriverError, UnsupportedError, say
from matchbench.files import read_text
from matchbench.profiling import surveys
from matchbench.profiling.conditions import Conditions, parse_conditions
from matchbench.profiling.structures import read_origin
from matchbench.running.outcomes import read_success
from matchbench.shell import quote_output
from matchbench.stacks import trial
from matchbench.stacks.building import build_program, build_suite
from matchbench.stacks.families import recognise
from matchbench.stacks.launchers import Launcher
from matchbench.stacks.placement import Observation, find_mismatch
from matchbench.stacks.site import Site


@dataclass(frozen=True)
class Fingerprint:
    records: str
    output: str
    conditions: Conditions
    is_settled: bool  # no structure is unknown


def _read_conditions(path: Path) -> tuple[Conditions, str]:
    """With the name and version of its MPI."""
    origin = read_origin(path)
    conditions = parse_conditions(origin.stack, origin.variables, origin.pml or "", path)
    return conditions, recognise(origin.mpi_library)[1]


def take(launcher: Launcher, site: Site) -> Fingerprint:
    stack, layout = launcher.stack, site.lay_out(surveys.RANKS, threaded=False)
    name = build_suite(stack).manifest.fingerprinter
    program = build_program(stack, name)
    say(f"timing the queues of {stack.version}; that takes up to half a minute")
    with surveys.make_scratch(launcher) as scratch:
        records = scratch / "records"
        output = surveys.launch(launcher, layout, [str(program), f"--json={records}"], scratch)
        found = read_success(records)
        if found is None:  # it may be the stack that is at fault
            trial.try_launch(launcher, layout, stack.env | launcher.list_controls(layout), [])
            own = [line for line in output.splitlines() if line.startswith(f"{name}: ")]
            raise DriverError(f"no fingerprint: {quote_output(own[0] if own else output)}")
        run, case = found
        if mismatch := find_mismatch(layout, 1, launcher, Observation.of(run["environment"])):
            raise UnsupportedError(f"wrong placement, so there is no fingerprint: {mismatch}")
        structures = [case["observed"][f"{queue}_structure"] for queue in ("posted", "unexpected")]
        conditions, _ = _read_conditions(records)
        return Fingerprint(read_text(records), output, conditions, "unknown" not in structures)


@dataclass
class FingerprintSurvey:
    library: str  # the name and version of the job's MPI
    is_probed: bool = False  # so that the job had the probe's builds of some libraries
    name: str = "fingerprint.jsonl"
    title: str = "fingerprint"

    @property
    def kind(self) -> str:
        return self.title

    def take(self, launcher: Launcher, site: Site, job: Conditions) -> tuple[str, bool]:
        taken = take(launcher, site)
        if not taken.is_settled:
            raise UnsupportedError(
                "the fingerprint could not tell how this MPI matches; try a quieter machine"
            )
        return taken.records, True

    def find_misfit(self, path: Path, job: Conditions) -> str:
        own, library = _read_conditions(path)
        if library != self.library:
            return library
        if not job.builds:  # a stored profile that tells no more
            return ""
        other_build = "" if self.is_probed else job.find_other_build(own)
        return other_build or job.find_other_processor(own) or job.find_other_setting(own)
