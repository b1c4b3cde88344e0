"""The probe in the UCX that an MPI loads, and whether that UCX would match on a card here."""

import functools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from matchbench.analysis.card import asks_for_card, make_request
from matchbench.files import find_suite
from matchbench.instruments.built_probes import BuiltProbe
from matchbench.instruments.interface import (
    STOCK_ENGINE,
    Attachment,
    Check,
    Matcher,
    ProfileRequest,
)
from matchbench.shell import ask, find_bash, quote_output, run_briefly
from matchbench.stacks.packages import advise_install
from matchbench.stacks.stack import Stack, find_core_library

PROFILE_VARIABLE = "MATCHBENCH_UCX_PROFILE"
ONE_BUCKET = "one-bucket"  # what a profile calls stock matching with its hash switched off
HASH_STRIDE = 1021
# An endpoint as if to another host. `ucx_info -d` opens each device without the callbacks that
# hardware matching needs, so it never shows any. The benchmarks ask alike, in ucx_signs.c.
SHOW_LANES = ["-e", "-u", "t", "-P", "inter"]
SUBJECT = "hardware matching"


@functools.cache
def _ask_script(mpicc: str, library: str, env: frozenset[tuple[str, str]]) -> str:
    return ask([find_bash(), find_suite() / "scripts/lib/locate-ucx.sh", mpicc, library], dict(env))


def _locate(stack: Stack) -> list[str]:
    """The folder of its libraries, its ucx_info and its version, as far as it has them."""
    found = _ask_script(stack.mpicc, stack.library.file, frozenset(stack.env.items()))
    return [*found.splitlines(), "", "", ""][:3]


def _prefer_libraries(folder: str, stack: Stack) -> dict[str, str]:
    """The environment in which ucx_info runs on the libraries in that folder."""
    search_path = filter(None, [folder, stack.env.get("LD_LIBRARY_PATH")])
    return stack.env | {"LD_LIBRARY_PATH": ":".join(search_path)}


def _check_card(tool: str, env: dict[str, str]) -> Check:
    done = run_briefly([tool, *SHOW_LANES], env | make_request() | {"UCX_LOG_FILE": "stderr"})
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


class UcxProbe(BuiltProbe):
    name = "ucx"
    matcher = Matcher(
        engines=(STOCK_ENGINE, "auto"),
        structures={STOCK_ENGINE: ("hashed", HASH_STRIDE), ONE_BUCKET: ("global-list", 0)},
        # Without them, Open MPI takes UCX only where it finds a Mellanox card.
        insisting={"OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any"},
    )

    def examine(self, stack: Stack) -> Iterator[Check]:
        folder, tool, version = _locate(stack)
        if not folder:
            yield "UCX", False, f"{stack.version} links to no UCX"
            yield SUBJECT, None, "unknown, because matchbench can ask only an MPI's own UCX"
        elif not version:
            advice = advise_install("ucx-tools")
            yield "UCX", True, f"in {folder}"
            yield "threads in UCX", None, f"unknown, because {tool} does not run"
            yield SUBJECT, None, f"unknown, because {tool} does not run; {advice}"
        else:
            yield "UCX", True, f"{version} in {folder}"
            yield _check_card(tool, _prefer_libraries(folder, stack))

    def explain_lack_of_threads(self, stack: Stack) -> str:
        """Such a UCX gives a single-threaded worker, which mca_pml_ucx_init then turns down."""
        folder, tool, version = _locate(stack)
        build = ask([tool, "-b"], _prefer_libraries(folder, stack)) if version else ""
        if not re.search(r"^#define ENABLE_MT +0$", build, re.MULTILINE):
            return ""
        return (
            f"pml ucx declines MPI_THREAD_MULTIPLE, because the UCX in {folder} was built without "
            "--enable-mt; use one that has it: in HPC-X, load the module hpcx-mt, or source "
            "hpcx-mt-init.sh and run hpcx_load"
        )

    def identify_library(self, stack: Stack) -> dict[str, str]:
        return {"the place of UCX": _locate(stack)[0] or "none"}

    def list_parameter_files(self, stack: Stack) -> list[Path]:
        """As UCX's ucs_config_parse_config_files looks for them."""
        if not (libraries := _locate(stack)[0]):
            return []
        beside = [f"{libraries}/../etc", f"{libraries}/../etc/ucx", "/etc/ucx"]
        folders = [*beside, stack.env.get("HOME"), stack.env.get("UCX_CONFIG_DIR"), "."]
        return [Path(folder, "ucx.conf").resolve() for folder in folders if folder]

    def read_settings(
        self, stack: Stack, libraries: Sequence[str]
    ) -> tuple[dict[str, str], set[str]]:
        loaded = next((path for path in libraries if Path(path).name.startswith("libucp.")), "")
        tool = _locate(stack)[1] if loaded else ""
        if not tool:
            return {}, set()
        # With the hidden settings, and the comments that name each one's more general forms.
        listing = ask([tool, "-f", "-a"], _prefer_libraries(str(Path(loaded).parent), stack))
        values = dict(re.findall(r"^(UCX_\w+)=(.*)$", listing, re.MULTILINE))
        inherited = re.findall(r"^# (?:inherits|alias of):(.*)$", listing, re.MULTILINE)
        return values, {*values, *re.findall(r"UCX_\w+", " ".join(inherited))}

    def is_in_shell(self, stack: Stack) -> bool:
        built_for = os.environ.get("MATCHBENCH_PROBE_UCX_FOR")
        return bool(built_for and os.path.realpath(built_for) == find_core_library(stack))

    def attach(self, stack: Stack, request: ProfileRequest) -> Attachment:
        variables = {
            PROFILE_VARIABLE: str(request.folder),
            f"{PROFILE_VARIABLE}_TRACE_BYTES": str(request.trace_bytes),
            f"{PROFILE_VARIABLE}_COUNTS": str(int(request.counts)),
        }
        if not request.counts:  # no row would show that the engine gave way
            variables["MATCHBENCH_UCX_REQUIRE_ENGINE"] = "1"
            variables["MATCHBENCH_UCX_ONE_BUCKET"] = str(int(request.engine == ONE_BUCKET))
        return Attachment(variables)

    def would_give_way(self, env: Mapping[str, str], has_given_way: bool) -> bool:
        return has_given_way or asks_for_card(env)


INSTRUMENT = UcxProbe()
