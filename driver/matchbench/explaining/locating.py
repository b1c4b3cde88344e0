"""Where no setting helps: samples the point on both sides, to find where the extra time lies."""

import re
import shlex
import shutil
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from matchbench.errors import DriverError
from matchbench.explaining import FOLDER
from matchbench.explaining.trials import Laboratory
from matchbench.instruments.interface import STOCK_ENGINE, find_call_tracer
from matchbench.profiling.activity import Activity
from matchbench.profiling.forwarding import PRELOAD
from matchbench.profiling.places import PlaceFinder
from matchbench.profiling.recording import record
from matchbench.profiling.setups import Setup
from matchbench.running.variants import PreparedVariant
from matchbench.stacks.processes import MARK, run_launch
from matchbench.stacks.variables import LOADER_VARIABLES
from matchbench.tuning import select_tuning

TRIALS = 300  # a trial takes a few milliseconds, and a sample comes every few
SECRET = re.compile("KEY|TOKEN|SECRET|PASSW|LICEN[SC]E", re.IGNORECASE)
MOST_PLACES = 5
LEAST_SHARE = 0.1
OUTSIDE, ASLEEP = ("the program", "outside MPI"), ("the kernel", "asleep")


@dataclass(frozen=True)
class Place:
    library: str
    function: str  # empty where the library has no symbol for it
    share: float  # of the extra time
    source: str = "sampled"


def spell_launch(
    laboratory: Laboratory, variant: PreparedVariant, place: int
) -> tuple[list[str], dict[str, str]]:
    """Without the arguments that only the driver needs."""
    job = laboratory.job
    words, env = variant.spell_launch(job.site, variant.points[place], job.study.seed, Path(), {})
    is_ours = variant.points[place].program is not None
    return [
        word for word in words if not (is_ours and word.startswith(("--json=", "--seed=")))
    ], env


def spell_command(laboratory: Laboratory, variant: PreparedVariant, place: int) -> str:
    """Strangers will read it, so it shows no variable that might hold a secret."""
    tuning, spec = select_tuning(variant.env), variant.spec
    plain = {n: v for n, v in variant.env.items() if n in tuning or not n.startswith("MATCHBENCH_")}
    words, env = spell_launch(laboratory, replace(variant, env=plain), place)
    wanted = {*select_tuning(env), *LOADER_VARIABLES, *spec.env}
    shown = {name for name in env if name in wanted and not SECRET.search(name)}
    hidden = {f"{name}={value}" for name, value in env.items() if name not in shown}
    assignments = (f"{name}={env[name]}" for name in sorted(shown))
    steps = [["module", "load", *spec.modules]] if spec.modules else []
    steps += [[".", spec.setup]] if spec.setup else []
    steps.append(["env", *assignments, *(word for word in words if word not in hidden)])
    return " && ".join(map(shlex.join, steps))


def _add_up(activity: Activity, folder: Path) -> Counter[tuple[str, str]]:
    """The seconds of all ranks, by library and function."""
    samples, ticks = activity.samples, activity.tick_seconds
    paths = [activity.file_names.get(file, "unknown") for file in samples["file"].tolist()]
    addresses = [f"{p}+{o:#x}" for p, o in zip(paths, samples["offset"].tolist(), strict=True)]
    places = PlaceFinder(folder / "profile.json").find(addresses)
    seconds: Counter[tuple[str, str]] = Counter()
    for path, place, own in zip(
        paths, places, samples["count"] * ticks[activity.sample_owners], strict=True
    ):
        seconds[Path(path).name, place.function] += own
    asleep = activity.sites["asleep_ticks"] + activity.sites["long_asleep_ticks"]
    seconds[ASLEEP] += asleep @ ticks[activity.site_owners]
    seconds[OUTSIDE] += (activity.run_seconds - activity.mpi_seconds).sum()
    return seconds


def _sample(
    laboratory: Laboratory, variant: PreparedVariant, place: int
) -> Counter[tuple[str, str]]:
    point, folder = variant.points[place], laboratory.folder / FOLDER / "samples"
    words, env = spell_launch(laboratory, variant, place)
    words += [f"--trials={TRIALS}"] if point.can_take_turns else []
    shutil.rmtree(folder, ignore_errors=True)

    def run(words: Sequence[str], env: Mapping[str, str]) -> int:
        # Ours goes first, so that another preloaded library runs inside the calls that it samples.
        *others, ours = env[PRELOAD].split(":")
        env = {**env, PRELOAD: ":".join([ours, *others]), MARK: uuid.uuid4().hex}
        directory = point.command.directory if point.command else None
        status = run_launch(
            words, env, directory, folder / "log", max(laboratory.seconds_left, 1)
        ).status
        if status != 0:
            raise DriverError(f"the sampled launch did not succeed; see {folder / 'log'}")
        return 0

    setup = Setup(variant.stack, env, tracer=find_call_tracer())
    profile = record(words, setup, folder, STOCK_ENGINE, 0, run)
    if not any(process.timing for process in profile.processes):
        raise DriverError("the launch left no samples")
    return _add_up(Activity(profile, folder), folder)


def _drop_version(seconds: Counter[tuple[str, str]]) -> Counter[tuple[str, str]]:
    plain: Counter[tuple[str, str]] = Counter()
    for (library, function), own in seconds.items():
        stem, found, _ = library.partition(".so")
        plain[stem + found, function] += own
    return plain


def locate(laboratory: Laboratory, place: int) -> list[Place]:
    """A rank that waits for a slow one shows as more time in MPI's polling."""
    before, after = (
        _drop_version(_sample(laboratory, side, place)) for side in laboratory.job.variants
    )
    extra = after - before
    shares = ((key, seconds / extra.total()) for key, seconds in extra.most_common(MOST_PLACES))
    return [Place(*key, float(share)) for key, share in shares if share >= LEAST_SHARE]
