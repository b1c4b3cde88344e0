"""The UCX that an MPI really loads, and whether it would match on a card here."""

import re
from collections.abc import Iterator
from pathlib import Path

from matchbench.shell import ask, quote_output, run_briefly
from matchbench.stacks.packages import advise_install
from matchbench.stacks.stack import Stack, list_libraries

REQUEST = {"UCX_RC_MLX5_TM_ENABLE": "y", "UCX_DC_MLX5_TM_ENABLE": "y"}
# An endpoint as if to another host. `ucx_info -d` opens each device without the callbacks that
# hardware matching needs, so it never shows any. The benchmarks ask alike, in ucx_signs.c.
SHOW_LANES = ["-e", "-u", "t", "-P", "inter"]
SUBJECT = "hardware matching"

Check = tuple[str, bool | None, str]  # its subject, whether it holds if known, and the detail


def _list_users(stack: Stack) -> Iterator[Path]:
    """What may link to UCX: an MPI program, or a component that Open MPI opens later."""
    yield stack.library.identifier
    if stack.family.has_pml:
        paths = ask([stack.find_tool("ompi_info"), "--parsable", "--path", "pkglibdir"], stack.env)
        for folder in re.findall(r"^path:pkglibdir:(.*)", paths, re.MULTILINE):
            yield Path(folder) / "mca_pml_ucx.so"


def find_library_folder(stack: Stack) -> Path | None:
    """Of libucs, because a loaded probe's libucp lies apart from the installation."""
    for user in _list_users(stack):
        for name, file in list_libraries(user, stack.env).items():
            if name.startswith("libucs.so"):
                return Path(file).parent
    return None


def _name_ucx_info(folder: Path) -> Path:
    """Libraries lie in PREFIX/lib, PREFIX/lib64 or PREFIX/lib/ARCHITECTURE."""
    prefix = folder.parent if folder.name.startswith("lib") else folder.parent.parent
    return prefix / "bin/ucx_info"


def _check_card(tool: Path, env: dict[str, str]) -> Check:
    done = run_briefly([tool, *SHOW_LANES], env | REQUEST | {"UCX_LOG_FILE": "stderr"})
    # UCX's ucp_ep_config_lane_info_str writes a line for each lane, with the uses that it has.
    lanes = re.findall(r" lane\[\d+\]: +\d+:(\S+)\.\d+ (.*)", done.stdout)
    if done.returncode != 0 or not lanes:
        cause = quote_output(done.stderr.rpartition(" ERROR ")[2] or done.stdout, 1)
        return SUBJECT, None, f"unknown, because ucx_info made no endpoint here ({cause})"
    for device, uses in lanes:
        if "tag_offload" in uses.split():
            advice = "matchbench run offload shows whether it is used and whether it pays"
            return SUBJECT, True, f"{device} is capable; {advice}"
    devices = ", ".join(dict.fromkeys(device for device, _ in lanes))
    lack = "it takes a ConnectX-5 or later, and compute nodes may differ"
    return SUBJECT, False, f"on this host UCX chooses {devices}, without it; {lack}"


def check_ucx(stack: Stack) -> Iterator[Check]:
    folder = find_library_folder(stack)
    if folder is None:
        yield "UCX", False, f"{stack.version} links to no UCX"
        yield SUBJECT, None, "unknown, because matchbench can ask only an MPI's own UCX"
        return
    tool = _name_ucx_info(folder)
    search_path = filter(None, [str(folder), stack.env.get("LD_LIBRARY_PATH")])
    env = stack.env | {"LD_LIBRARY_PATH": ":".join(search_path)}
    version = re.search(r"\d+\.\d+\.\d+", ask([tool, "-v"], env))
    if version is None:
        yield "UCX", True, f"in {folder}"
        yield SUBJECT, None, f"unknown, because {tool} does not run; {advise_install('ucx-tools')}"
        return
    yield "UCX", True, f"{version[0]} in {folder}"
    yield _check_card(tool, env)
