"""What this stack can do, and how to get what it lacks. Only OpenSHMEM takes a launch."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from matchbench.errors import UnsupportedError
from matchbench.files import find_suite
from matchbench.running.building import find_home
from matchbench.running.launchers import Site
from matchbench.running.openshmem import try_openshmem
from matchbench.running.stack import Stack, ask, base_environment, resolve_stack
from matchbench.running.study import Variant


@dataclass(frozen=True)
class Finding:
    subject: str
    holds: bool
    detail: str
    essential: bool = False


def _install(apt: str, dnf: str, spack: str) -> str:
    return f"apt install {apt}, dnf install {dnf}, or spack install {spack}"


def _check_tools(env: dict[str, str]) -> Iterator[Finding]:
    for tool, names in [
        (env.get("CC", "cc"), ("gcc", "gcc", "gcc")),
        ("cmake", ("cmake make", "cmake make", "cmake")),
        ("pkg-config", ("pkg-config", "pkgconf", "pkgconf")),
    ]:
        path = shutil.which(tool, path=env.get("PATH"))
        yield Finding(tool, path is not None, path or _install(*names), essential=True)
    for library in ("hwloc", "jansson"):
        version = ask(["pkg-config", "--modversion", library], env).strip()
        advice = _install(f"lib{library}-dev", f"{library}-devel", library)
        yield Finding(library, bool(version), version or advice, essential=True)
    version = ask(["pkg-config", "--modversion", "lapack"], env).strip()
    advice = _install("libopenblas-dev", "openblas-devel", "openblas")
    yield Finding("LAPACK", bool(version), version or f"only mini_cholesky needs it; {advice}")


def _check_open_mpi(stack: Stack) -> Iterator[Finding]:
    tool = Path(stack.mpicc).with_name("ompi_info")
    info = ask([str(tool) if tool.exists() else "ompi_info", "--parsable"], stack.env)
    paths = ask(
        [str(tool) if tool.exists() else "ompi_info", "--parsable", "--path", "all"], stack.env
    )
    folders = dict(
        line.split(":", 2)[1:] for line in paths.splitlines() if line.startswith("path:")
    )
    threads = "MPI_THREAD_MULTIPLE: yes" in info
    yield Finding("threads", threads, "MPI_THREAD_MULTIPLE" if threads else "use a threaded build")

    series = stack.version.split()[-1].rpartition(".")[0]
    obstacles = {
        f"no patch for {series}": find_suite() / f"patches/openmpi-{series}.patch",
        "no internal headers": Path(folders.get("pkgincludedir", "")) / "ompi/mca/pml/pml.h",
        "ob1 is built in": Path(folders.get("pkglibdir", "")) / "mca_pml_ob1.so",
    }
    found = [obstacle for obstacle, path in obstacles.items() if not path.exists()]
    full = f"{', '.join(found)}; scripts/build-probe --full builds a private Open MPI that has it"
    yield Finding("depth and engines", not found, full if found else "the ob1 probe fits")


def _check_openshmem(stack: Stack) -> Iterator[Finding]:
    found = try_openshmem(stack)
    if not found.present:
        advice = _install(
            "openmpi-bin libopenmpi-dev", "openmpi-devel", "openmpi +openshmem fabrics=ucx"
        )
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


def _check_ucx(env: dict[str, str]) -> Iterator[Finding]:
    version = ask(["ucx_info", "-v"], env).partition("\n")[0].strip("# ")
    advice = _install("ucx-utils", "ucx", "ucx")
    yield Finding("UCX", bool(version), version or f"no ucx_info; {advice}")
    request = {"UCX_RC_MLX5_TM_ENABLE": "y", "UCX_DC_MLX5_TM_ENABLE": "y"}
    capable = "tag_max_outstanding" in ask(["ucx_info", "-d"], env | request)
    detail = "capable; matchbench run offload shows whether it is used and whether it pays"
    lack = "ucx_info -d shows no capable card here; it takes a ConnectX-5 or later"
    yield Finding("hardware matching", capable, detail if capable else lack)


def examine(variant: Variant) -> Iterator[Finding]:
    try:
        stack = resolve_stack(variant)
    except UnsupportedError as error:
        advice = _install("openmpi-bin libopenmpi-dev", "openmpi-devel", "openmpi")
        yield Finding("MPI", False, f"{str(error).split(';')[0]}; load a module, or {advice}", True)
        yield from _check_tools(base_environment())
        return
    yield Finding("MPI", True, f"{stack.version}: {stack.mpicc}, {stack.mpirun}")
    yield from _check_tools(stack.env)
    if stack.family == "openmpi":
        yield from _check_open_mpi(stack)
    else:
        yield Finding("depth and engines", False, "the probes need Open MPI; times still work")
    yield from _check_openshmem(stack)
    yield from _check_ucx(stack.env)
    sbatch = shutil.which("sbatch")
    yield Finding(
        "Slurm", sbatch is not None, sbatch or "no sbatch; matchbench run works without it"
    )
    site = Site("mpirun", [])
    hosts = f"{site.count_hosts()} with {site.count_cpus()} CPUs"
    crossing = site.count_hosts() > 1
    yield Finding("hosts", crossing, hosts if crossing else f"{hosts}; use submit, or run --hosts")
    home = find_home(stack)
    built = (home / "suite/finished").exists()
    yield Finding("built", built, str(home) if built else "matchbench build does it, as does run")


def print_findings(variant: Variant) -> int:
    findings = list(examine(variant))
    for finding in findings:
        print(f"{'yes' if finding.holds else 'NO':4} {finding.subject:18} {finding.detail}")
    return UnsupportedError.status if any(f.essential and not f.holds for f in findings) else 0
