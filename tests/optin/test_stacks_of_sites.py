"""doctor and the halo study on other real MPIs.

micromamba create -y -p DIR -c conda-forge openmpi    # or mpich, or mvapich
python3 -m venv DIR && DIR/bin/pip install impi-rt impi-devel
MATCHBENCH_TEST_STACKS='Open MPI 5=DIR:MPICH 5=DIR:MVAPICH=DIR:Intel MPI=DIR' \
    scripts/test -n 0 tests/optin/test_stacks_of_sites.py

Each entry is the start of the name that the driver should find, and the MPI's prefix.
"""

import os

import pytest

from driving import matchbench, read_launches

ENTRIES = filter(None, os.environ.get("MATCHBENCH_TEST_STACKS", "").split(":"))
TUNING = dict.fromkeys(["FI_PLANTED", "MPICH_PLANTED", "MV2_PLANTED", "MVP_PLANTED"], "a b")
TUNING["I_MPI_DEBUG"] = "0"


def set_up(name, prefix):
    if not name.startswith("Intel"):
        return {"OMPI_MCA_btl": "self,sm"}
    # As a site's module would, with pinning that the driver has to overrule.
    return {
        "I_MPI_ROOT": prefix,
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": f"{prefix}/lib",
        "I_MPI_FABRICS": "shm",
        "I_MPI_PIN": "1",
    }


@pytest.mark.exclusive
@pytest.mark.parametrize(("name", "prefix"), [entry.split("=", 1) for entry in ENTRIES])
def test_name_placement_and_variables_are_right(tmp_path, name, prefix):
    env, mpicc = set_up(name, prefix) | TUNING, ["--mpicc", f"{prefix}/bin/mpicc"]
    found = matchbench("doctor", *mpicc, env=env)
    assert found.code == 0 and found.out.startswith(f"yes  MPI                {name}"), found.out
    assert "yes  placement" in found.out and all(variable in found.out for variable in TUNING)

    result = matchbench("run", "halo", "--quick", "--out", tmp_path, *mpicc, env=env)
    assert "14 of 14 launches succeeded" in result.out, result.err
    assert "differs between ranks" not in result.out and "scripts/" not in result.err
    for first, _, _ in read_launches(tmp_path):
        seen = first["environment"]
        assert seen["cores"] == seen["host_cores"] and TUNING.items() <= seen["variables"].items()
