"""Short runs that learn about a profile's MPI. Each is kept in the cache and beside the profile."""

import os
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from matchbench.errors import InputError, UnsupportedError
from matchbench.files import read_text, write_atomically
from matchbench.profiling.conditions import Conditions, read_job_conditions, recreate_stack
from matchbench.profiling.profile import Profile
from matchbench.rank_layout import Layout
from matchbench.stacks import cache
from matchbench.stacks.building import name_home
from matchbench.stacks.launchers import Launcher, choose_launcher
from matchbench.stacks.processes import MARK, run_launch
from matchbench.stacks.site import Site

RANKS = 2
LIMIT_SECONDS = 300


class Survey(Protocol):
    name: str  # of its file beside a profile
    title: str

    @property
    def kind(self) -> str:
        """Surveys of one kind and under the same conditions can stand in for each other."""

    def take(self, launcher: Launcher, site: Site, job: Conditions) -> tuple[str, bool]:
        """The text of its file, and whether it is good enough to serve other profiles too."""

    def find_misfit(self, path: Path, job: Conditions) -> str:
        """What else than the job's it was taken with, or nothing."""


@contextmanager
def make_scratch(launcher: Launcher) -> Iterator[Path]:
    """In the cache, because rank 0 may run on another host."""
    home = cache.choose_writable(f"{name_home(launcher.stack)}/surveys")
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=home) as scratch:
        yield Path(scratch)


def launch(
    launcher: Launcher,
    layout: Layout,
    words: Sequence[str],
    scratch: Path,
    limit: float = LIMIT_SECONDS,
) -> str:
    """Gives its output. Its files show whether it succeeded."""
    launcher.require_program()
    env = launcher.stack.env | launcher.list_controls(layout) | {MARK: uuid.uuid4().hex}
    log = scratch / "log"
    run_launch([*launcher.spell(layout, env, []), *words], env, None, log, limit)
    return read_text(log)


def _name_shelf(survey: Survey, launcher: Launcher, site: Site, conditions: Conditions) -> str:
    hosts = site.lay_out(RANKS, threaded=False).hosts_used
    key = cache.make_key(survey.kind, sorted(conditions.transport.items()), hosts)
    return f"{name_home(launcher.stack)}/surveys/{key}"


def keep(survey: Survey, launcher: Launcher, site: Site, conditions: Conditions, text: str) -> Path:
    key = cache.make_key(conditions.processor, sorted(conditions.builds.items()))
    shelf = cache.choose_writable(_name_shelf(survey, launcher, site, conditions))
    path = shelf / f"{key}.{survey.name}"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text)
    return path


def find_or_take(
    survey: Survey, launcher: Launcher, site: Site, job: Conditions, own: Path
) -> Path:
    """One from the cache that fits the job, or else a new one. It is also written to `own`."""
    shelves = [home / _name_shelf(survey, launcher, site, job) for home in cache.list_caches()]
    kept = (path for shelf in shelves for path in shelf.glob(f"*.{survey.name}"))
    fitting = (path for path in kept if not survey.find_misfit(path, job))
    path = next(fitting, None)
    if path is None:
        text, is_good = survey.take(launcher, site, job)
        path = keep(survey, launcher, site, job, text)
        if misfit := survey.find_misfit(path, job):
            path.unlink()
            raise UnsupportedError(f"a {survey.title} can be taken here only with {misfit}")
        if not is_good:  # it still serves this profile, as far as it goes
            path = path.replace(path.with_suffix(".doubtful"))
    if not os.access(own.parent, os.W_OK):
        return path
    write_atomically(own, read_text(path))
    return own


def refuse_misfit(survey: Survey, folder: Path, job: Conditions) -> None:
    own = folder / survey.name
    if own.exists() and (misfit := survey.find_misfit(own, job)):
        raise InputError(
            f"{own} is not this job's {survey.title}: it was taken with {misfit}; remove it, and a "
            "new one is taken"
        )


def provide(survey: Survey, profile: Profile, folder: Path) -> Path:
    """The one in the profile's folder, else one from the cache, else a new one."""
    own, job = folder / survey.name, read_job_conditions(profile, folder)
    refuse_misfit(survey, folder, job)
    if own.exists():
        return own
    launcher = choose_launcher("", recreate_stack(profile, folder))
    return find_or_take(survey, launcher, Site(), job, own)
