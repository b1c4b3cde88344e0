"""The MPI families: how each is recognised, and how its ranks are started and placed.

To add one, write a subclass and list it in FAMILIES. If it has tuning variables of its own, add
their prefix to data/tuning-variables.txt.
"""

import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from matchbench.rank_layout import Layout
from matchbench.schedulers.interface import Scheduler
from matchbench.shell import ask


class Family:
    """As it stands, any other MPI: it gets only what the standard says of mpiexec."""

    name = "other"
    version_pattern = r"(?!)"  # finds the version in what MPI_Get_library_version returns
    compiler_variable = ""  # names the compiler behind its wrapper
    pmi = ""  # how its ranks meet under a scheduler's launcher; empty for the site's default
    places_ranks = False  # spell_launch binds and spreads them, and forwards their variables
    wrapper_is_compiler = True  # so CMake cannot ask it for its flags
    has_pml = False  # and with it MCA parameters, OpenSHMEM and the probes

    def find_launcher(self, wrapper: Path, search_path: str | None) -> str:
        # Debian tells its MPIs apart by a suffix, as in mpicc.mpich.
        beside = (wrapper.with_name(name + wrapper.suffix) for name in ("mpirun", "mpiexec"))
        return next((str(path) for path in beside if path.exists()), "")

    def spell_launch(self, layout: Layout, forwarded: list[str]) -> list[str]:
        """The arguments of its own launcher."""
        return ["-n", str(layout.ranks)]

    def list_controls(
        self, layout: Layout, scheduler: Scheduler | None, env: Mapping[str, str]
    ) -> dict[str, str]:
        """The variables that it needs besides. `scheduler` is the one whose launcher starts it."""
        return {}

    def list_parameter_files(
        self, find_tool: Callable[[str], str], env: Mapping[str, str]
    ) -> list[Path]:
        """The files of NAME = VALUE lines that it reads unasked, whether or not they exist."""
        return []

    def list_parameters(self, find_tool: Callable[[str], str], env: Mapping[str, str]) -> set[str]:
        """The names that its own tool lists, with their synonyms."""
        return set()


class OpenMpi(Family):
    name = "Open MPI"
    version_pattern = r"^Open MPI v([^,\s]+)"
    compiler_variable = "OMPI_CC"
    pmi = "pmix"
    places_ranks = True
    wrapper_is_compiler = False
    has_pml = True

    def spell_launch(self, layout: Layout, forwarded: list[str]) -> list[str]:
        in_blocks = layout.ranks_per_host > 1 and layout.hosts > 1
        mapping = f"ppr:{layout.ranks_per_host}:node" if in_blocks else "node"
        words = ["-np", str(layout.ranks), "--map-by", f"{mapping}:OVERSUBSCRIBE"]
        words += ["--bind-to", "core:overload-allowed" if layout.binds_to_cores else "none"]
        if layout.host_names:
            slots = min(layout.ranks_per_host, layout.cpus_per_host)
            words += ["--host", ",".join(f"{host}:{slots}" for host in layout.host_names)]
        for name in forwarded:
            if not name.startswith("OMPI_"):  # it forwards its own
                words += ["-x", name]
        return words

    def list_parameter_files(
        self, find_tool: Callable[[str], str], env: Mapping[str, str]
    ) -> list[Path]:
        words = [find_tool("ompi_info"), "--param", "mca", "base", "--level", "9", "--parsable"]
        pattern = r':mca_base_(?:override_)?param_files?:value:"?([^"\n]*)'
        lists = re.findall(pattern, ask(words, env))
        files = [Path(name) for names in lists for name in re.split("[,:]", names) if name]
        # Open MPI 5's launcher and PMIx keep theirs beside those.
        return files + [path for file in files for path in file.parent.glob("p*-mca-params.conf")]

    def list_parameters(self, find_tool: Callable[[str], str], env: Mapping[str, str]) -> set[str]:
        listing = ask([find_tool("ompi_info"), "--all", "--parsable"], env)
        return set(re.findall(r":(?:param|synonym:name):(\w+)", listing))


class Mpich(Family):
    name = "MPICH"
    version_pattern = r"^MPICH Version:\s*(\S+)"
    compiler_variable = "MPICH_CC"
    pmi = "pmi2"
    places_ranks = True
    wrapper_is_compiler = False

    def _spell_binding(self, layout: Layout) -> list[str]:
        return ["-bind-to", "core" if layout.binds_to_cores else "none"]

    def spell_launch(self, layout: Layout, forwarded: list[str]) -> list[str]:
        words = ["-np", str(layout.ranks), "-ppn", str(layout.ranks_per_host)]
        if layout.host_names:
            words += ["-hosts", ",".join(layout.host_names)]
        return [*words, *self._spell_binding(layout), "-genvall"]


class Mvapich(Mpich):
    name = "MVAPICH"
    version_pattern = r"^MVAPICH\S* Version\s*:\s*(\S+)"

    def list_controls(
        self, layout: Layout, scheduler: Scheduler | None, env: Mapping[str, str]
    ) -> dict[str, str]:
        # Up to 3.0 the library pins each rank to a core itself, whatever the launcher did.
        return {"MV2_ENABLE_AFFINITY": "0", "MVP_ENABLE_AFFINITY": "0"}


class IntelMpi(Mpich):
    name = "Intel MPI"
    version_pattern = r"^Intel\(R\) MPI Library (\S+)"
    compiler_variable = "I_MPI_CC"

    def _spell_binding(self, layout: Layout) -> list[str]:
        return []  # its launcher takes -bind-to, and ignores it

    def list_controls(
        self, layout: Layout, scheduler: Scheduler | None, env: Mapping[str, str]
    ) -> dict[str, str]:
        if scheduler:
            library = env.get("I_MPI_PMI_LIBRARY") or scheduler.find_pmi_library(env)
            return {"I_MPI_PIN": "0"} | ({"I_MPI_PMI_LIBRARY": library} if library else {})
        # Without this it fills a batch job's first host, whatever -ppn says.
        controls = {"I_MPI_JOB_RESPECT_PROCESS_PLACEMENT": "0", "I_MPI_PIN": "0"}
        if layout.binds_to_cores:
            controls |= {"I_MPI_PIN": "1", "I_MPI_PIN_DOMAIN": "core"}
        return controls


class CrayMpich(Family):
    name = "Cray MPICH"
    version_pattern = r"CRAY MPICH version (\S+)"
    places_ranks = True

    def find_launcher(self, wrapper: Path, search_path: str | None) -> str:
        """PALS, where the machine has it. Any other mpiexec cannot start this library."""
        mpiexec = shutil.which("mpiexec", path=search_path) or ""
        return mpiexec if "pals" in Path(mpiexec).resolve().parts else ""

    def spell_launch(self, layout: Layout, forwarded: list[str]) -> list[str]:
        words = ["-n", str(layout.ranks), "--ppn", str(layout.ranks_per_host)]
        if layout.host_names:
            words += ["--hosts", ",".join(layout.host_names)]
        return [*words, "--cpu-bind", "core" if layout.binds_to_cores else "none", "--envall"]

    def list_controls(
        self, layout: Layout, scheduler: Scheduler | None, env: Mapping[str, str]
    ) -> dict[str, str]:
        # Older releases grant no more than this variable allows.
        return {"MPICH_MAX_THREAD_SAFETY": "multiple"} if layout.threaded else {}


FAMILIES = [OpenMpi(), Mpich(), Mvapich(), IntelMpi(), CrayMpich()]
OTHER = Family()


def recognise(library: str) -> tuple[Family, str]:
    """The family, and a short name with the version, from the library's own description."""
    for family in FAMILIES:
        if found := re.search(family.version_pattern, library):
            return family, f"{family.name} {found[1]}"
    return OTHER, " ".join(library.partition("\n")[0].split())[:60] or "an unnamed MPI"
