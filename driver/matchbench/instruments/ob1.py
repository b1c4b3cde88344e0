"""The probe in Open MPI's own matching layer, pml ob1."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from matchbench.errors import say
from matchbench.instruments.built_probes import BuiltProbe
from matchbench.instruments.interface import PARAMETER_PREFIX, Attachment, Matcher, ProfileRequest
from matchbench.shell import ask
from matchbench.stacks.stack import Stack

INFINIBAND_PORTS = "class/infiniband/*/ports/*/state"


class Ob1Probe(BuiltProbe):
    name = "ob1"
    matcher = Matcher(
        has_every_engine=True,
        structures={"stock": ("per-peer-list", 0), "list": ("per-communicator-list", 0)},
    )

    def is_in_shell(self, stack: Stack) -> bool:
        return f"Open MPI {os.environ.get('MATCHBENCH_PROBE_BUILT_FOR')}" == stack.version

    def attach(self, stack: Stack, request: ProfileRequest) -> Attachment:
        settings = {
            "profile": request.folder,
            "trace_bytes": request.trace_bytes,
            "profile_counts": int(request.counts),
        }
        return Attachment({PARAMETER_PREFIX + name: str(value) for name, value in settings.items()})

    def list_engines(self, stack: Stack, loaded: Mapping[str, str]) -> Sequence[str]:
        words = [stack.find_tool("ompi_info"), "--param", "pml", self.pml, "--parsable"]
        return re.findall(r"match_engine:enumerator:value:\d+:(\w+)", ask(words, loaded))

    def warn_of_selecting(self) -> None:
        ports = Path(os.environ.get("SYSFS_PATH", "/sys")).glob(INFINIBAND_PORTS)
        if any("ACTIVE" in port.read_text() for port in ports):
            say(
                f"warning: --engine selects pml {self.pml}, which may not use this host's "
                "InfiniBand as your usual runs do"
            )


INSTRUMENT = Ob1Probe()
