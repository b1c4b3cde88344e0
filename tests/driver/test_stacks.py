"""Knowing an MPI, launching it, and checking where its ranks ran."""

import json
import sys
from dataclasses import replace

import pytest

from builds import require
from driving import (
    DRIVER,
    DRIVER_ENV,
    QUICK_POINT,
    matchbench,
    read_launches,
    run_study,
    write_script,
    write_study,
)
from matchbench.rank_layout import Layout
from matchbench.stacks import site
from matchbench.stacks.families import recognise
from matchbench.stacks.launchers import Launcher, places_ranks
from matchbench.stacks.placement import Observation, find_mismatch
from matchbench.stacks.stack import Stack
from support import BUILD, UCX, assert_refused, run

ONCE = "launches = 1\n"
HALO = '[[benchmark]]\nname = "halo_lowcost"\noptions = { order = "reverse", trials = 1 }\n'
AUTO = '[[variant]]\nname = "a"\nprobe = "auto"\n'
COMMAND = '[[command]]\nname = "outside"\ncommand = ["true"]\nthreaded = true\n'
# What MPI_Get_library_version begins with. Cray's and MVAPICH2's are from published logs.
LIBRARIES = {
    "Open MPI 5.0.11": "Open MPI v5.0.11, package: Open MPI Distribution, ident: 5.0.11",
    "MPICH 4.0.2": "MPICH Version:\t4.0.2\nMPICH Release date:\tThu Apr  7 12:34:45 CDT 2022",
    "Intel MPI 2021.18.1": "Intel(R) MPI Library 2021.18.1 for Linux* OS",
    "MVAPICH 4.1": "MVAPICH Version:        4.1\nMVAPICH Release date:   18 Sep 2025",
    "MVAPICH 2.3.7": "MVAPICH2 Version      :\t2.3.7\nMVAPICH2 Release date :\tWed March 02",
    "Cray MPICH 8.1.25.17": "MPI VERSION    : CRAY MPICH version 8.1.25.17 (ANL base 3.4a2)",
    "Some MPI 1.0": "Some   MPI 1.0\nbuilt yesterday",
}


def make_launcher(name, how="mpirun"):
    family, version = recognise(LIBRARIES[name])
    return Launcher(how, Stack("cc", "mpiexec", family, version, None, "", {}, {}), "mpiexec")


@pytest.mark.parametrize(("name", "library"), LIBRARIES.items())
def test_a_library_is_named_by_what_it_says_of_itself(name, library):
    assert recognise(library)[1] == name


@pytest.mark.parametrize(
    ("name", "how", "threaded", "plain"),
    [
        ("Intel MPI 2021.18.1", "mpirun", "PLACEMENT=0 I_MPI_PIN=0", "PIN=1 I_MPI_PIN_DOMAIN=core"),
        ("MVAPICH 2.3.7", "mpirun", "MV2_ENABLE_AFFINITY=0", "-ppn 1 -bind-to core"),
        ("Cray MPICH 8.1.25.17", "mpirun", "--ppn 1 --cpu-bind none", "--cpu-bind core"),
        ("Cray MPICH 8.1.25.17", "srun", "exit=1 --cpus-per-task=64", "exit=1 --cpu-bind=cores"),
        ("Some MPI 1.0", "mpirun", "mpiexec -n 2 env FI_X=1", "mpiexec -n 2 env FI_X=1"),
        ("Some MPI 1.0", "go -c {cpus_per_rank} -n {ranks}", "go -c 64 -n 2", "go -c 1 -n 2"),
    ],
)
def test_each_family_gets_its_own_controls(name, how, threaded, plain):
    launcher = make_launcher(name, how)
    for is_threaded, expected in [(True, threaded), (False, plain)]:
        layout = Layout(2, is_threaded, 2, 64, [])
        controls = [f"{key}={value}" for key, value in launcher.list_controls(layout).items()]
        assert expected in " ".join([*controls, *launcher.spell(layout, {"FI_X": "1"}, [])])


FREE = Observation(["a", "b"], ["0-7"] * 2, [4] * 2, [8] * 2, [4] * 2)
BOUND = replace(FREE, cpu_sets=["0,4"] * 2, cores=[1] * 2)


@pytest.mark.parametrize(
    ("threaded", "hosts", "seen", "cause"),
    [
        (True, 2, FREE, ""),
        (True, 2, replace(FREE, cpu_sets=["0-3"] * 2), ""),  # one thread of every core
        (True, 2, replace(FREE, cpu_sets=["0-3"] * 2, host_cpus=[4] * 2), ""),  # smaller hosts
        (False, 2, BOUND, ""),
        (True, 2, BOUND, "should have had 8 CPUs for up to 152 threads"),
        (False, 2, FREE, "bound to one core"),
        (True, 2, replace(FREE, hosts=["a", "a"]), "there were 2 on a"),
        (True, 1, FREE, "should have run on 1 host"),
        (False, 1, Observation(["a", "a"], ["3", "3"]), "2 ranks were all confined to CPU 3"),
        (False, 1, replace(BOUND, hosts=["a", "a"], cpu_sets=["0", "0"]), "all confined to CPU 0"),
        (True, 2, Observation(list("abab"), ["0-7"] * 4), "dealt round"),
    ],
)
def test_a_placement_is_judged_against_the_intended_one(threaded, hosts, seen, cause):
    layout = Layout(len(seen.hosts), threaded, hosts, 8, [])
    mismatch = find_mismatch(layout, 152, make_launcher("MPICH 4.0.2"), seen)
    assert cause in mismatch and bool(cause) == bool(mismatch)


def test_the_cpus_of_unlike_hosts_count_as_the_fewest(monkeypatch):
    monkeypatch.setenv("SLURM_JOB_CPUS_PER_NODE", "72(x2),36(x10)")
    assert site.count_cpus() == 36


@pytest.mark.parametrize("point", [HALO, COMMAND], ids=["benchmark", "command"])
def test_a_launcher_that_pins_threads_stops_the_study_at_its_first_launch(tmp_path, point):
    pinning = write_script(tmp_path / "mpirun", 'exec taskset -c 0 mpirun.openmpi "$@"')
    text = f'{ONCE}[[variant]]\nname = "a"\nmpirun = "{pinning}"\n{point}'
    assert_refused(run_study(tmp_path, text), "matchbench", 77, "confined to CPU 0", "not kept")
    assert not list(tmp_path.rglob("*.jsonl"))
    assert run_study(tmp_path, text, "--any-placement").code == 0
    ((first, _, _),) = read_launches(tmp_path / "out")
    assert any("confined to CPU 0" in text for text in first["warnings"])


def test_an_unknown_launcher_is_a_template_and_the_variables_still_arrive(tmp_path):
    # As on another host, the ranks start without the shell's variables.
    tuning = dict.fromkeys(["I_MPI_X", "FI_X", "MPICH_X", "MV2_X", "MVP_X"], "a b")
    forgetting = " ".join(f"-u {name}" for name in tuning)
    template = f"env {forgetting} mpirun.openmpi --bind-to none -np {{ranks}}"
    result = run_study(tmp_path, ONCE + HALO, "--launcher", template, env=tuning)
    assert result.code == 0, result.err
    ((first, _, _),) = read_launches(tmp_path / "out")
    assert tuning.items() <= first["environment"]["variables"].items()


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("template", "env", "code", "cause"),
    [
        ("mpirun.openmpi -np {ranks}", {"LSB_HOSTS": "a b"}, 77, "should have run on 2 hosts"),
        ("mpirun.mpich -n {ranks}", {}, 77, "2 separate processes"),
        ("absent -n {ranks}", {}, 77, "absent is not on PATH"),
        ("mpirun.openmpi -np {rank}", {}, 2, "did you mean 'ranks'"),
        ("mpirun.openmpi --nonsense -np {ranks}", {}, 77, "cannot start 2 ranks"),
    ],
)
def test_a_launcher_that_does_not_work_gets_one_message(tmp_path, template, env, code, cause):
    result = run_study(tmp_path, QUICK_POINT, "--launcher", template, env=env)
    assert result.code == code and result.err.count(cause) == 1, result.err
    assert not list(tmp_path.rglob("*.jsonl"))


def test_a_command_of_another_mpi_is_refused(tmp_path):
    require("mpich")
    text = COMMAND.replace('"true"', f'"env", "{BUILD}/mpich/bin/mini_cg"')
    assert_refused(run_study(tmp_path, text), "matchbench", 77, "mini_cg is linked to", "mpich")


def test_a_preloaded_profiler_is_not_taken_for_the_mpi(tmp_path):
    text = COMMAND.replace('"true"', f'"{BUILD}/ci/bin/mini_cg"')
    text += f'[env]\nLD_PRELOAD = "{BUILD}/ci/lib/libmatchbench_pmpi.so"\n'
    result = run_study(tmp_path, text, "--dry-run")
    assert result.code == 0 and "mini_cg" in result.out, result.err


def test_a_variants_own_binding_replaces_the_drivers():
    layout, extra = Layout(2, True, 1, 8, []), ["--bind-to", "socket"]
    words = make_launcher("Open MPI 5.0.11").spell(layout, {}, extra)
    assert words.count("--bind-to") == 1 and "none" not in words and "--map-by" in words
    assert places_ranks(["-machinefile", "x"]) and not places_ranks(["--report-bindings"])


def test_a_wrapper_that_cannot_find_mpi_h_is_no_mpi(tmp_path):
    mpicc = write_script(tmp_path / "mpicc", 'exec cc "$@"')
    found = matchbench("doctor", "--mpicc", mpicc)
    assert found.code == 77 and found.out.startswith("NO   MPI") and "mpi.h" in found.out
    refused = run_study(tmp_path, QUICK_POINT, "--mpicc", mpicc)
    assert_refused(refused, "matchbench", 77, "mpi.h", "development package")


def test_an_mpi_without_mpirun_needs_another_launcher(tmp_path):
    words = ["--dry-run", "--mpicc", write_script(tmp_path / "mpicc", 'exec mpicc.openmpi "$@"')]
    refused = run_study(tmp_path, COMMAND, *words, "--launcher", "mpirun")
    assert_refused(refused, "matchbench", 77, "no mpirun", "--launcher srun")
    assert "\nsrun --ntasks=2" in run_study(tmp_path, COMMAND, *words, "--launcher", "srun").out


def test_mpicc_serves_the_variants_that_name_none(tmp_path):
    text = '[[variant]]\nname = "a"\nmpicc = "mpicc.openmpi"\n[[variant]]\nname = "b"\n' + COMMAND
    lines = run_study(tmp_path, text, "--dry-run", "--mpicc", "mpicc.mpich").out
    assert "variant 'a' on Open MPI" in lines and "variant 'b' on MPICH" in lines


@pytest.mark.parametrize(("kind", "env"), [("ob1", {}), ("ucx", UCX.env)])
def test_auto_takes_the_probe_of_the_pml_in_use(tmp_path, kind, env):
    require(kind)
    result = run_study(tmp_path, ONCE + AUTO + HALO, env=env)
    assert result.code == 0, result.err
    ((first, case, _),) = read_launches(tmp_path / "out")
    assert first["environment"]["probe_kind"] == first["environment"]["pml"] == kind
    assert case["metrics"]["items_searched"]["median"] >= case["facts"]["messages"]


def test_without_a_probe_the_driver_says_so_and_simulates_the_depth(tmp_path):
    study, why = write_study(tmp_path, ONCE + AUTO + HALO), "the probes need Open MPI"
    words = [study, "--out", tmp_path / "out", "--mpicc", "mpicc.mpich", "--only", "order=reverse"]
    queued = matchbench("submit", *words, "--dry-run")
    assert why in queued.err and "--mpicc=mpicc.mpich" in queued.out and "--only=" in queued.out
    assert matchbench("run", *words).code == 0
    ((_, case, _),) = read_launches(tmp_path / "out")
    assert why in case["unavailable"]["search_time_us"] and "scripts/" not in json.dumps(case)
    count, metrics = case["facts"]["messages"], case["metrics"]
    simulated = {name: m["samples"] for name, m in metrics.items() if m["source"] == "simulated"}
    assert simulated == {
        "items_searched": [count * (count + 1) / 2],
        "items_over_ideal": [(count + 1) / 2],
        "max_depth": [count],
    }
    assert not simulated.keys() & case["unavailable"].keys()
    assert metrics["exchange_time_us"]["source"] == "measured"
    assert "trace" not in matchbench("run", *words).err.replace("were traced", "")


def test_a_traced_launch_that_fails_costs_only_the_depth(tmp_path):
    refusal = '[ -z "$MATCHBENCH_PROFILE" ] || { echo planted; exit 9; }\nexec mpirun.mpich "$@"'
    template = f"{write_script(tmp_path / 'bin/start', refusal)} -n {{ranks}}"
    words = ["--mpicc", "mpicc.mpich", "--launcher", template]
    result = run_study(tmp_path, ONCE + AUTO + HALO, *words)
    assert result.code == 0 and result.err.count("exited with 9") == 1, result.err
    ((_, case, _),) = read_launches(tmp_path / "out")
    assert "planted" in case["unavailable"]["items_searched"]
    assert list(case["metrics"]) == ["exchange_time_us"]


@pytest.mark.parametrize("working", ["lmod.sh", "modules.sh"])
def test_the_start_up_file_of_a_removed_module_system_does_no_harm(tmp_path, working):
    if run(["unshare", "-rm", "mount", "--bind", tmp_path, "/etc/profile.d"]).code != 0:
        pytest.skip("cannot replace /etc/profile.d in a namespace")
    for name in ("lmod.sh", "modules.sh"):
        (tmp_path / name).write_text(". /removed/init/sh\n")
    (tmp_path / working).write_text('module() { export LOADED="$2"; }\n')
    script = "from matchbench.stacks.stack import *\n"
    script += "print(resolve_stack(StackRequest(modules=['extra'])).env['LOADED'])"
    mount = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount --bind "$0" /etc/profile.d && exec "$@"',
        tmp_path,
    ]
    result = run(
        ["env", "-u", "BASH_FUNC_module%%", *mount, sys.executable, "-c", script], DRIVER_ENV
    )
    assert result.out == "extra\n", result.err


def test_a_sourced_probe_reaches_no_variant(tmp_path):
    study = write_study(tmp_path, ONCE + COMMAND.replace("true", "env", 1))
    words = [*DRIVER, "run", study, "--out", tmp_path / "out"]
    assert run(["sh", "-c", '. "$0" && exec "$@"', UCX.env_script, *words], DRIVER_ENV).code == 0
    seen = next(tmp_path.glob("out/logs/*/*.log")).read_text()
    assert "MATCHBENCH_LAUNCH=" in seen and "probe/ucx" not in seen and "pml=ucx" not in seen
