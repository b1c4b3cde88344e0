"""A real upgrade, from this system's Open MPI to another.

micromamba create -y -p DIR -c conda-forge openmpi
MATCHBENCH_TEST_OTHER_OMPI=DIR build/venv/bin/pytest tests/optin/test_upgrade.py
"""

import os

import pytest

from driving import compare, matchbench

OTHER = os.environ.get("MATCHBENCH_TEST_OTHER_OMPI")


@pytest.mark.skipif(not OTHER, reason="set MATCHBENCH_TEST_OTHER_OMPI to another Open MPI's prefix")
def test_the_upgrade_study_gives_a_verdict_and_names_both_libraries(tmp_path):
    words = ["--quick", "--launches", 8, "--set", f"new={OTHER}/bin/mpicc"]
    result = matchbench("run", "upgrade", "--out", tmp_path, *words, env={"OMPI_MCA_btl": "^tcp"})
    assert result.code == 0, result.err
    _, document, _ = compare(tmp_path)
    libraries = document["environment_differences"]["mpi_library"]
    assert libraries["a"] != libraries["b"] and libraries["b"].startswith("Open MPI")
    assert [point["launches"] for point in document["points"]] == [8] * 4
