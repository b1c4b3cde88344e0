"""The upgrade study at its default thresholds, against an MPI with one planted fault."""

import re
import shutil
from pathlib import Path

import pytest

from driving import compare, matchbench, read_launches, write_script
from support import BUILD, assert_refused, run

FAULTS = BUILD / "ci/tests/libfaults_gate.so"


def upgrade(tmp_path, setup, only, *words):
    """The outcome of compare on the points that `only` selects. `setup` is the new side's."""
    script = write_script(tmp_path / "new.sh", setup)
    chosen = [word for pattern in only for word in ("--only", pattern)]
    words = ["--quick", "--out", tmp_path / "out", "--set", f"new_setup={script}", *words]
    result = matchbench("run", "upgrade", *words, *chosen)
    assert result.code in (0, 1), result.err
    code, document, _ = compare(tmp_path / "out", *chosen)
    return code, document["points"], result.out


def plant(tmp_path, fault):
    return f"export LD_PRELOAD={FAULTS} FAULT={fault} FAULT_STARTS={tmp_path}/starts FAULT_MIB=200"


def list_alarms(rows):
    return [row for row in rows if row["verdict"] == "regression"]


@pytest.mark.exclusive
def test_an_mpi_passes_against_itself(tmp_path):
    code, rows, text = upgrade(tmp_path, "", [], "--budget", "5m")
    assert code == 0, text
    sizes = {row["params"].get("size") for row in rows if row["benchmark"] == "tagmatch_latency"}
    assert sizes - {None} == {8 << doublings for doublings in range(20)}
    assert {"mpi_startup", "ordering_check", "datatype_latency", "collective_latency"} <= {
        row["benchmark"] for row in rows
    }


@pytest.mark.exclusive
def test_stalls_that_the_medians_hide_are_a_regression(tmp_path):
    code, rows, text = upgrade(tmp_path, plant(tmp_path, "stall"), ["tagmatch_latency depth=0"])
    assert code == 1 and "stall_factor" in [row["metric"] for row in list_alarms(rows)], text
    assert "latency, time with the slow trials rose by" in text


@pytest.mark.exclusive
def test_a_lower_eager_limit_is_found_at_its_size(tmp_path):
    (tmp_path / "etc").mkdir()
    usual = Path("/etc/openmpi/openmpi-mca-params.conf").read_text()
    (tmp_path / "etc/openmpi-mca-params.conf").write_text(
        f"{usual}\nbtl_vader_eager_limit = 2048\n"
    )
    setup = f"export OPAL_SYSCONFDIR={tmp_path}/etc"
    code, rows, text = upgrade(tmp_path, setup, ["latency size=1K", "latency size=2K"])
    assert code == 1 and [row["params"]["size"] for row in list_alarms(rows)] == [2048], text


@pytest.mark.exclusive
def test_a_slow_large_allreduce_and_slow_datatypes_are_regressions(tmp_path):
    setup = plant(tmp_path, "slow-allreduce,slow-datatype")
    code, rows, text = upgrade(tmp_path, setup, ["collective", "datatype"])
    slower = {row["benchmark"] for row in list_alarms(rows)}
    assert (code, slower) == (1, {"collective_latency", "datatype_latency"}), text


@pytest.mark.exclusive
def test_a_slow_start_and_more_memory_are_regressions(tmp_path):
    code, rows, text = upgrade(tmp_path, plant(tmp_path, "slow-init,memory"), ["mpi_startup"])
    worse = {row["metric"] for row in list_alarms(rows)}
    assert (code, worse) == (1, {"startup_s", "resident_mib", "launch_time_s"}), text


@pytest.mark.exclusive
def test_one_slow_launch_in_four_does_not_pass(tmp_path):
    setup = plant(tmp_path, "bimodal")
    code, _, text = upgrade(tmp_path, setup, ["latency size=64"], "--budget", "15s")
    assert code in (1, 3) and re.search(r"times as bad in \d+ of \d+ launches of B", text), text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "only", "said"),
    [
        ("finalize-crash", "latency size=64", "no longer shuts down cleanly"),
        ("reorder", "ordering_check", "no longer runs ordering check"),
    ],
)
def test_what_only_the_new_side_gets_wrong_is_broken(tmp_path, fault, only, said):
    code, rows, text = upgrade(tmp_path, plant(tmp_path, fault), [only], "--launches", 3)
    assert (code, rows[0]["verdict"]) == (1, "broken") and said in text, text


@pytest.mark.slow
def test_a_crash_at_shut_down_on_both_sides_is_only_named(tmp_path):
    setup = plant(tmp_path, "finalize-crash")
    words = ["--set", f"old_setup={tmp_path}/new.sh", "--launches", 3]
    code, _, text = upgrade(tmp_path, setup, ["ordering_check"], *words)
    assert code == 0 and "3 of the jobs of A" in text and "3 of the jobs of B" in text, text


@pytest.mark.slow
@pytest.mark.parametrize("pairing", ["turns", "apart"])
def test_every_failed_start_counts(tmp_path, pairing):
    words = ["--launches", 8, "--pairing", pairing]
    code, rows, text = upgrade(tmp_path, plant(tmp_path, "flaky-init"), ["ordering_check"], *words)
    assert (code, rows[0]["verdict"]) == (3, "failed"), text
    failed = [run for run, case, _ in read_launches(tmp_path / "out") if case["status"] != "ok"]
    assert {run["launch"]["variant"] for run in failed} == {"new"}
    assert len(failed) == (tmp_path / "starts").stat().st_size // 4 == 2


@pytest.mark.slow
def test_calls_that_only_the_new_side_lacks_are_broken(tmp_path):
    """MPICH 4.0 has partitioned sends, and Open MPI 4.1 has none."""
    words = ["--out", tmp_path, "--set", "old=mpicc.mpich", "--set", "new=mpicc.openmpi"]
    only = ["--only", "partitioned threads=1 size=64K"]
    matchbench("run", "upgrade", *words, *only, "--launches", 1)
    code, document, _ = compare(tmp_path, *only)
    assert (code, [row["verdict"] for row in document["points"]]) == (1, ["broken"])


@pytest.mark.parametrize("how", ["LD_LIBRARY_PATH={folder}", "LD_PRELOAD={folder}/libmpi.so.40"])
def test_a_side_that_would_load_another_library_is_refused(tmp_path, how):
    (folder := tmp_path / "old-mpi").mkdir()
    libraries = run(["mpicc.openmpi", "--showme:libdirs"]).out.split()[0]
    shutil.copy(Path(libraries, "libmpi.so"), folder / "libmpi.so.40")
    setup = write_script(tmp_path / "new.sh", f"export {how.format(folder=folder)}")
    words = ["--quick", "--out", tmp_path / "out", "--set", f"new_setup={setup}"]
    result = matchbench("run", "upgrade", *words)
    assert_refused(result, "matchbench", 77, "variant 'new'", f"would load {folder}/libmpi.so.40")
    assert not (tmp_path / "out").exists()
