"""A probe for the installed Open MPI, run under a real other version.

MATCHBENCH_TEST_OTHER_OMPI names that version's prefix, such as that of
`micromamba create -y -p ~/ompi5 -c conda-forge openmpi`.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
OTHER = os.environ.get("MATCHBENCH_TEST_OTHER_OMPI", "")
PROGRAM = "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); return MPI_Finalize(); }\n"
UPGRADE = 'PATH="$MATCHBENCH_TEST_OTHER_OMPI/bin:$PATH"'
LAUNCH = "mpirun -np 4 --oversubscribe ./program"

pytestmark = pytest.mark.skipif(not OTHER, reason="MATCHBENCH_TEST_OTHER_OMPI is not set")


def shell(script: str, folder: Path) -> subprocess.CompletedProcess[str]:
    env = {k: v for k, v in os.environ.items() if not k.startswith("OMPI_MCA_")}
    env |= {"OMPI_MCA_btl": "^tcp", "UCX_TLS": "sm,self", "ROOT": str(ROOT)}
    if os.geteuid() == 0:
        env |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    return subprocess.run(
        ["sh", "-c", script],
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Holds the probe, and a program that runs on the other Open MPI without it."""
    path = tmp_path_factory.mktemp("stale")
    (path / "program.c").write_text(PROGRAM)
    result = shell(
        f'"$ROOT/scripts/build-probe" --prefix probe && {UPGRADE}'
        f" && OMPI_CC=cc mpicc program.c -o program && {LAUNCH}",
        path,
    )
    assert result.returncode == 0, result.stderr
    return path


@pytest.mark.parametrize(
    "script",
    [
        f"{UPGRADE}; . probe/env.sh",
        f". probe/env.sh; {UPGRADE}; {LAUNCH}",
        f". probe/env.sh; {UPGRADE}; ./program",
    ],
    ids=["sourced-after", "mpirun", "singleton"],
)
def test_one_message_names_both_versions(folder: Path, script: str) -> None:
    result = shell(script, folder)
    assert result.returncode == 77, result.stderr
    pattern = r"built for Open MPI (\S+), but this is Open MPI (\S+)\. Rerun scripts/build-probe"
    [(built_for, running)] = re.findall(pattern, result.stderr)
    assert built_for != running
    assert running in shell(f"{UPGRADE}; ompi_info --version", folder).stdout
    assert not re.search("unable to open|bad prefix|Segmentation", result.stderr)
