"""Bad input, missing resources, planted faults and warnings, under a real launcher."""

import platform
from dataclasses import replace

import pytest

from support import MPICH, PROBED, STOCK, assert_refused, run

LOWCOST = "halo_lowcost"


@pytest.mark.parametrize("stack", [STOCK, MPICH], ids=["openmpi", "mpich"])
@pytest.mark.parametrize(
    ("program", "ranks", "arguments", "code", "cause"),
    [
        (LOWCOST, 3, "", 2, "exactly 2 ranks"),
        ("halo_realworld", 2, "--stencil 9", 2, "exactly 9 ranks"),
        (LOWCOST, 2, "--stencil 5 --threads 2x2x2", 2, "3D"),
        (LOWCOST, 2, "--nonsense", 2, "unknown option"),
        (LOWCOST, 2, "--json /nonexistent/r.jsonl", 2, "cannot write"),
        (LOWCOST, 2, "--threads 8x8x8 --size 2047M", 77, "TiB of memory"),
        (LOWCOST, 2, "--threads 1x1x20000", 77, "the limit is 65536"),
        (LOWCOST, 2, "--threads 65536x65536x65536", 77, "MPI_TAG_UB"),
        (LOWCOST, 2, "--probe depth", 77, "--probe depth is not available"),
        (LOWCOST, 2, "--engine list", 77, "--engine list is not available"),
    ],
)
def test_one_rank_names_the_cause(stack, program, ranks, arguments, code, cause):
    assert_refused(stack.bench(program, arguments, ranks, limit=30), program, code, cause)


@pytest.mark.parametrize(
    ("variable", "value"),
    [("OMP_THREAD_LIMIT", "16"), ("OMP_DYNAMIC", "true"), ("OMP_STACKSIZE", "8000000G")],
)
def test_a_team_that_cannot_be_had_is_refused(variable, value):
    result = STOCK.using(**{variable: value}).bench(LOWCOST, "--json -")
    assert_refused(result, LOWCOST, 77, variable)
    _, case, end = result.records
    assert case["status"] == end["status"] == "unsupported"
    assert variable in case["reason"]


@pytest.mark.parametrize(
    ("fault", "arguments", "cause"),
    [
        ("serialized", "", "MPI_THREAD_MULTIPLE"),
        ("small_tag_bound", "--threads 2x2x2,32x32x32", "MPI_TAG_UB is 32767"),
    ],
)
def test_a_weaker_library_is_refused_before_any_case_runs(fault, arguments, cause):
    result = STOCK.bench(LOWCOST, f"{arguments} --json -", fault=fault)
    assert_refused(result, LOWCOST, 77, cause)
    assert [case["status"] for case in result.cases] == ["unsupported"]


def test_running_out_of_communicators_is_a_refusal():
    arguments = "--stencil 5 --threads 1x2100 --comm per-thread"
    assert_refused(MPICH.bench(LOWCOST, arguments), LOWCOST, 77, "2100 communicators")


def test_ranks_with_different_options_do_not_hang():
    program = STOCK.build / "bin" / LOWCOST
    result = STOCK.launch(1, program, ":", "-np", 1, program, "--trials", 3)
    assert_refused(result, LOWCOST, 2, "different options")


@pytest.mark.parametrize(
    ("fault", "size", "cause"),
    [
        ("corrupt", 8, "wrong data at byte 7"),
        ("corrupt", 100001, "wrong data at byte 100000"),
        ("shorten", 8, "expected 8 bytes"),
        ("swap_tags", 8, "wrong data"),
        ("swap_tags", 0, "must search 20 items"),
        ("no_barrier", 8, "20 misses"),
        ("bad_rank", 8, "MPI call failed on rank 1"),
    ],
)
def test_each_validator_catches_a_planted_fault(fault, size, cause):
    arguments = f"--stencil 9 --order ideal --size {size} --json -"
    result = PROBED.bench(LOWCOST, arguments, fault=fault)
    assert_refused(result, LOWCOST, 1, cause)
    for case in result.cases:
        assert (case["status"], case["verified"], case["metrics"]) == ("failed", False, {})


def test_a_failed_case_costs_only_itself():
    result = STOCK.bench(LOWCOST, "--size 1,2,4 --trials 2 --json -", fault="corrupt", fault_size=2)
    assert result.code == 1
    assert [record["status"] for record in result.records[1:]] == ["ok", "failed", "ok", "failed"]


@pytest.mark.parametrize("stack", [STOCK, MPICH], ids=["openmpi", "mpich"])
@pytest.mark.exclusive
def test_a_stall_is_named_and_finished_cases_are_kept(stack):
    arguments = "--size 1,2,4 --trials 2 --timeout 2 --json -"
    result = stack.bench(LOWCOST, arguments, fault="drop", fault_size=2, limit=30)
    assert_refused(result, LOWCOST, 124, "size=2", "no progress for 2 s")
    assert [record["status"] for record in result.records[1:]] == ["ok", "timeout", "timeout"]


def warnings_of(stack):
    return "\n".join(stack.measure(LOWCOST, "--stencil 5 --trials 1").records[0]["warnings"])


def test_ranks_bound_to_one_core_are_told_the_flag():
    warnings = warnings_of(replace(STOCK, launcher=("mpirun.openmpi",)))
    assert "threads outnumber their CPUs" in warnings and "--bind-to none" in warnings
    assert "on one host" in warnings


def test_variables_that_differ_between_ranks_are_named():
    command = [STOCK.build / "bin" / LOWCOST, "--trials", 1]
    result = STOCK.launch(1, *command, ":", "-np", 1, "env", "UCX_TM_THRESH=5", *command)
    assert "UCX_TM_THRESH differs between ranks: '(unset)' on rank 0, '5' on rank 1" in result.out


def test_tcp_beside_an_infiniband_port_is_a_warning(tmp_path):
    """The port is a file in a mock sysfs. The TCP traffic is real."""
    port = tmp_path / "class/infiniband/mlx5_0/ports/1"
    port.mkdir(parents=True)
    (port / "state").write_text("4: ACTIVE\n")
    assert "over TCP" in warnings_of(
        PROBED.using(OMPI_MCA_btl="self,tcp", SYSFS_PATH=str(tmp_path))
    )
    assert "over TCP" not in warnings_of(PROBED.using(SYSFS_PATH=str(tmp_path)))
    (port / "state").write_text("1: DOWN\n")
    assert "over TCP" not in warnings_of(
        PROBED.using(OMPI_MCA_btl="self,tcp", SYSFS_PATH=str(tmp_path))
    )


def test_records_hold_the_system_and_the_tuning_of_other_libraries(tmp_path):
    """The cards are files in a mock sysfs, laid out as their drivers lay them out."""
    cards = {
        "infiniband/mlx5_0": ("mlx5_core", "fw_ver", "20.39.1002"),
        "infiniband/mlx5_1": ("mlx5_core", "fw_ver", "20.39.1002"),
        "cxi/cxi0": ("cxi_ss1", "device/uc/qspi_blob_version", "1.5.53"),
    }
    (tmp_path / "mlx5_core/module").mkdir(parents=True)
    (tmp_path / "mlx5_core/module/version").write_text("24.10-1.1.4\n")
    for name, (driver, file, firmware) in cards.items():
        (tmp_path / "class" / name / "device/uc").mkdir(parents=True)
        (tmp_path / "class" / name / "device/driver").symlink_to(tmp_path / driver)
        (tmp_path / "class" / name / file).write_text(f"{firmware}\n")
    names = ["PSM2_MQ_RNDV_SHM_THRESH", "PSM3_MQ_HASH_THRESH", "UCC_TLS", "HCOLL_ENABLE_SHARP"]
    names += ["PRTE_MCA_routed_radix", "PMIX_MCA_gds_base_verbose", "SHARP_COLL_LOG_LEVEL"]
    tuning = dict.fromkeys([*names, "MLX5_SINGLE_THREADED", "MALLOC_PERTURB_"], "0")
    stack = STOCK.using(SYSFS_PATH=str(tmp_path), **tuning)
    seen = stack.measure(LOWCOST, "--stencil 5 --trials 1").records[0]["environment"]
    assert seen["kernel"] == platform.release()
    assert seen["os"] == platform.freedesktop_os_release()["PRETTY_NAME"]
    assert seen["network_cards"] == [
        "mlx5_core 24.10-1.1.4 firmware 20.39.1002",
        "cxi_ss1 firmware 1.5.53",
    ]
    assert tuning.items() <= seen["variables"].items()
    assert "HFI_NO_BACKTRACE" not in seen["variables"]  # the launcher's own


def test_a_probe_that_did_not_load_is_called_stale():
    stack = STOCK.using(MATCHBENCH_PROBE_BUILT_FOR="4.1.2")
    assert_refused(stack.bench(LOWCOST, "--probe depth"), LOWCOST, 77, "4.1.2", "stale")


def test_without_a_launcher_the_rank_count_is_explained():
    assert_refused(run([STOCK.build / "bin" / LOWCOST]), LOWCOST, 2, "mpirun -np 2")
