"""All that defines a study's measurements, so that a folder never holds unlike runs.

A definition has named parts, so that a refusal can say which one has changed. How many launches
there are, their time limit, the budget and --only are no part of it.
"""

import itertools
import json
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from matchbench.files import read_assignments
from matchbench.instruments.interface import list_instruments
from matchbench.reading.settings import Settings
from matchbench.running.named_files import (
    DIGEST,
    digest,
    digest_file,
    list_named_files,
    list_named_programs,
)
from matchbench.running.points import PlannedPoint
from matchbench.running.settings import list_parameter_files
from matchbench.running.study import Study
from matchbench.running.study_file import Command
from matchbench.running.variants import PreparedVariant
from matchbench.stacks.building import hash_sources
from matchbench.stacks.launchers import places_ranks
from matchbench.stacks.site import Site, count_cpus
from matchbench.stacks.stack import find_core_library, list_libraries
from matchbench.tuning import select_tuning

Definition = dict[str, str]
Parts = Iterator[tuple[str, object]]
NAMES_AN_OUTPUT = re.compile(r"LOG|OUTPUT|DEST|PROFILE|STATS", re.IGNORECASE)  # of a variable


def _name_file(path: Path) -> str:
    return f"the file {path},"


def drop_files(definition: Definition, paths: Collection[Path]) -> Definition:
    names = tuple(map(_name_file, paths))
    return {name: value for name, value in definition.items() if not name.startswith(names)}


def _digest_program(variant: PreparedVariant, path: Path) -> str:
    """A cached program holds its own path, so the same sources in another cache would differ."""
    if variant.suite and variant.suite.is_cached and path.is_relative_to(variant.suite.folder):
        return digest([hash_sources(), variant.stack.env.get("LDFLAGS")])
    return digest_file(path)


def _list_command_parts(command: Command, words: list[str], env: dict[str, str]) -> Parts:
    """Its programs with the libraries that they find, and its inputs."""
    whose = f"which command '{command.name}' uses,"
    programs = list_named_programs(words, command.directory, env)
    libraries = [Path(file) for path in programs for file in list_libraries(path, env).values()]
    for path in [*programs, *libraries, *list_named_files(words, command.directory)]:
        yield f"{_name_file(path)} {whose}", digest_file(path)


def _list_parameter_parts(paths: list[Path]) -> Parts:
    """Line by line, so that a refusal can name the parameter."""
    for path in paths:
        yield from ((f"{name} in {path}", value) for name, value in read_assignments(path))


def _list_point_parts(points: list[PlannedPoint]) -> Parts:
    yield "the points", digest([(point.benchmark, point.words, point.ranks) for point in points])
    yield "'time_launch'", digest([point.times_launch for point in points])
    if within_host := [place for place, point in enumerate(points) if point.within_host]:
        yield "the points within a host", digest(within_host)
    for command in (point.command for point in points if point.command):
        for key, value in command.model_dump().items():
            yield f"'{key}' of command '{command.name}'", value


def _list_study_parts(variant: PreparedVariant) -> Parts:
    spec, stack = variant.spec, variant.stack
    for key in (
        "mpirun",
        "modules",
        "setup",
        "probe",
        "probe_level",
        "env",
        "launcher_args",
        "options",
    ):
        yield f"'{key}'", getattr(spec, key)
    if spec.setup:
        yield "the set-up script", digest_file(Path(spec.setup))
    yield from _list_point_parts(variant.points)
    yield "the MPI", stack.version
    yield "the launcher", variant.launcher.how
    if variant.suite:
        yield "the compiler", variant.suite.manifest.compiler
        yield "the compiler's flags", variant.suite.manifest.flags
    programs = {
        p.benchmark: p.program.path for p in variant.points if p.program and not p.unsupported
    }
    for name, path in programs.items():
        yield f"the build of {name}", _digest_program(variant, path)


def _list_job_parts(variant: PreparedVariant) -> Parts:
    stack = variant.stack
    file = stack.library.file
    yield "the MPI's library", digest_file(Path(file)) if file else digest(stack.flags)
    if (core := find_core_library(stack)) != file:
        yield "the MPI's core library", digest_file(Path(core))
    for point in variant.points:
        if point.command:
            yield from _list_command_parts(point.command, point.words, stack.env)
    for instrument in list_instruments():
        yield from instrument.identify_library(stack).items()
    yield from _list_parameter_parts(list_parameter_files(stack))
    tuning, preloads = select_tuning(stack.env), stack.env.get("LD_PRELOAD", "")
    yield "the probe in use", variant.probe or "none"
    yield "LD_PRELOAD", preloads
    yield from sorted(tuning.items())
    read = [value for name, value in tuning.items() if not NAMES_AN_OUTPUT.search(name)]
    # A file of hosts is new in every allocation.
    arguments = itertools.pairwise(["", *variant.spec.launcher_args])
    read += [word for before, word in arguments if not places_ranks([before, word])]
    for path in list_named_files([preloads, *read]):
        yield f"{_name_file(path)} which a setting names,", digest_file(path)


def _spell(variant: PreparedVariant, parts: Parts) -> Definition:
    return {
        f"{name} under '{variant.name}'": (
            value if isinstance(value, str) else json.dumps(value, sort_keys=True)
        )
        for name, value in parts
    }


def define_study(study: Study, variants: list[PreparedVariant]) -> Definition:
    """The parts that are the same on a login node as in the job."""
    definition = {
        "the variants": json.dumps([variant.name for variant in variants]),
        "the seed": str(study.seed),
    }
    if study.spreads_threads:
        definition["'spread_threads'"] = "true"
    for variant in variants:
        definition |= _spell(variant, _list_study_parts(variant))
    return definition


def define_job(variants: list[PreparedVariant], site: Site) -> Definition:
    """The parts that only the job can know."""
    definition = {
        "the number of hosts": str(site.count_hosts()),
        "the number of CPUs on a host": str(count_cpus()),
    }
    for variant in variants:
        definition |= _spell(variant, _list_job_parts(variant))
    return definition


def define_settings(settings: Mapping[str, Settings]) -> Definition:
    """The builds stand for the defaults, some of which a library works out anew at each start."""
    definition: Definition = {}
    for variant, own in settings.items():
        definition |= {
            f"{name} under '{variant}'": own.values.get(name, "") for name in own.sources
        }
        definition |= {
            f"{name} under '{variant}'": DIGEST + each for name, each in own.builds.items()
        }
    return definition


def find_change(old: Definition, new: Definition) -> str:
    """The first, in words, or nothing."""
    for name in {**old, **new}:
        before, after = old.get(name), new.get(name)
        if before == after:
            continue
        if (before or after or "").startswith(DIGEST):
            return f"{name} {'changed' if before and after else 'is new' if after else 'is gone'}"
        shown = ["unset" if value is None else f"'{value[:120]}'" for value in (before, after)]
        return f"{name} was {shown[0]} and is now {shown[1]}"
    return ""
