"""The command line that starts a layout: the MPI's own launcher, a scheduler's, or a template."""

import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field

from matchbench.errors import InputError, UnsupportedError, suggest
from matchbench.rank_layout import Layout
from matchbench.schedulers.interface import Scheduler, list_launching
from matchbench.stacks.stack import Stack
from matchbench.stacks.variables import list_forwarded

MPIRUN = "mpirun"
PLACEHOLDER = re.compile(r"\{(\w+)\}")
PLACEHOLDERS = ["ranks", "ranks_per_host", "hosts", "host_list", "cpus_per_rank"]
# Of Open MPI's launcher, Hydra, srun and PALS.
PLACING_OPTIONS = """bind-to map-by rank-by cpu-set cpu-list rankfile rf npernode npersocket pernode
host hosts H hostfile machinefile f ppn perhost rr binding N nodes nodelist w nodefile F exclude
ntasks-per-node ntasks-per-socket ntasks-per-core c cpus-per-task cpus-per-rank cpu-bind m
distribution hint threads-per-core d depth"""
TEMPLATE_EXAMPLE = "'LAUNCHER -n {ranks} -N {ranks_per_host}'"


def check_launcher(text: str) -> str:
    """Returns it as it is meant. Raises ValueError with the reason."""
    known = [MPIRUN, *list_launching()]
    if text.lower() in ("", *known):
        return text.lower()
    names = PLACEHOLDER.findall(text)
    for name in names:
        if name not in PLACEHOLDERS:
            raise ValueError(f"a template has no {{{name}}}{suggest(name, PLACEHOLDERS)}")
    if "ranks" not in names:
        raise ValueError(
            f"'{text}' is not {', '.join(known)} or a template such as {TEMPLATE_EXAMPLE}"
        )
    shlex.split(text)  # refuses an unclosed quotation
    return text


def _name_option(word: str) -> str:
    return word.lstrip("-").partition("=")[0] if word.startswith("-") else ""


def places_ranks(words: list[str]) -> bool:
    """Whether a user's own arguments say where ranks go."""
    return any(_name_option(word) in PLACING_OPTIONS.split() for word in words)


def _drop_overruled(words: list[str], extra: list[str]) -> list[str]:
    """Open MPI 5 refuses these options twice, so the user's replaces ours, with its value."""
    given = {_name_option(word) for word in extra} & {"bind-to", "map-by"}
    places = [place for place, word in enumerate(words) if _name_option(word) in given]
    return [word for at, word in enumerate(words) if at not in places and at - 1 not in places]


@dataclass(frozen=True)
class Launcher:
    how: str  # MPIRUN, a scheduler's launcher or a template
    stack: Stack
    program: str  # the MPI's own launcher
    mca: dict[str, str] = field(default_factory=dict)  # Open MPI's parameters, for each launch

    @property
    def name(self) -> str:
        return self.program if self.how == MPIRUN else shlex.split(self.how)[0]

    @property
    def scheduler(self) -> Scheduler | None:
        """The one whose own launcher this is."""
        return list_launching().get(self.how)

    @property
    def is_template(self) -> bool:
        return self.how != MPIRUN and not self.scheduler

    @property
    def is_told_where(self) -> bool:
        """Whether the driver knows the options that place its ranks."""
        return bool(self.scheduler) or (self.how == MPIRUN and self.stack.family.places_ranks)

    @property
    def can_bind(self) -> bool:
        return self.scheduler.can_bind() if self.scheduler else self.is_told_where

    def require_program(self) -> None:
        if shutil.which(self.name, path=self.stack.env.get("PATH")) is None:
            raise UnsupportedError(f"--launcher: {self.name} is not on PATH")

    def list_controls(self, layout: Layout) -> dict[str, str]:
        return self.stack.family.list_controls(layout, self.scheduler, self.stack.env)

    def _spell_mca_variables(self) -> list[str]:
        return [f"OMPI_MCA_{name}={value}" for name, value in self.mca.items()]

    def _fill_template(self, layout: Layout) -> list[str]:
        if "{host_list}" in self.how and not layout.host_names:
            raise InputError("the launcher's template has {host_list}, which needs --hosts")
        values = {
            "ranks": layout.ranks,
            "ranks_per_host": layout.ranks_per_host,
            "hosts": layout.hosts_used,
            "host_list": ",".join(layout.host_names[: layout.hosts_used]),
            "cpus_per_rank": layout.cpus_per_rank,
        }
        words = shlex.split(self.how)
        return [PLACEHOLDER.sub(lambda found: str(values[found[1]]), word) for word in words]

    def spell(self, layout: Layout, env: Mapping[str, str], extra: list[str]) -> list[str]:
        """Every word before the program's. `extra` holds the user's own arguments."""
        if self.scheduler:
            pmi, variables = self.stack.family.pmi, self._spell_mca_variables()
            return [*self.scheduler.spell_launch(layout, pmi, variables, self.stack.env), *extra]
        # With several hosts, the check of the placement finds a launcher that did not use them.
        if len(layout.host_names) == 1 and not self.is_told_where and "{host_list}" not in self.how:
            raise InputError(
                f"--hosts cannot reach {self.name}; give --launcher a template with {{host_list}}"
            )
        forwarded = list_forwarded(env, self.stack.shell)
        if self.how == MPIRUN:
            settings = [word for setting in self.mca.items() for word in ("--mca", *setting)]
            own = _drop_overruled(self.stack.family.spell_launch(layout, forwarded), extra)
            words = [self.program, *settings, *own]
        else:
            words = self._fill_template(layout)
        if self.is_told_where:
            return [*words, *extra]
        # We do not know how this launcher forwards variables, so each rank sets them itself.
        assignments = [f"{name}={env[name]}" for name in forwarded]
        return [*words, *extra, "env", *assignments, *self._spell_mca_variables()]


def choose_launcher(how: str, stack: Stack) -> Launcher:
    """Where the user has not said, the MPI's own launcher, or else a scheduler's."""
    if not how and not stack.mpirun:
        path = stack.env.get("PATH")
        how = next((name for name in list_launching() if shutil.which(name, path=path)), "")
    how = how or MPIRUN
    if how == MPIRUN and not stack.mpirun:
        raise UnsupportedError(
            f"{stack.version} has no mpirun beside {stack.mpicc}; use --launcher "
            f"{' or '.join(list_launching())}, or give --launcher a template such as "
            f"{TEMPLATE_EXAMPLE}"
        )
    return Launcher(how, stack, stack.mpirun)
