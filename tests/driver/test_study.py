"""Study files, and the command lines that they become."""

import shlex

import pytest

from driving import QUICK_POINT, matchbench, write_study
from matchbench.files import list_bundled
from matchbench.running.study import load_study

HALO = '[[benchmark]]\nname = "halo_lowcost"\n'
FIGURE = HALO + '[[figure]]\ntitle = "t"\nx = "threads"\n'
LONG_LIST = list(range(1, 200))


def dry_run(tmp_path, text, *words, env=None):
    study = write_study(tmp_path, text)
    result = matchbench("run", study, "--out", tmp_path / "out", "--dry-run", *words, env=env)
    assert not (tmp_path / "out").exists()
    return result


def commands_of(result):
    assert result.code == 0, result.err
    return [line for line in result.out.splitlines() if not line.startswith("#")]


@pytest.mark.parametrize(
    ("text", "causes"),
    [
        ("lanches = 3\n" + HALO, ["'lanches'", "'launches'"]),
        ('[[variant]]\nnmae = "a"\n' + HALO, ["[[variant]] number 1", "'nmae'", "'name'"]),
        ('[[benchmarks]]\nname = "halo_lowcost"', ["'benchmarks'", "'benchmark'"]),
        ('[[benchmark]]\nname = "halo_lowcots"', ["'halo_lowcots'", "'halo_lowcost'"]),
        (HALO + "options.stencl = 5", ["'stencl'", "'stencil'"]),
        (HALO + "options.stencil = 6", ["5, 7, 9, 27"]),
        (HALO + 'options = { stencil = 5, threads = "2x2x2" }', ["3D"]),
        (HALO + "options.trials = [1, 2]", ["one value"]),
        (HALO + "options.size = []", ["empty"]),
        (HALO + "ranks = 3", ["exactly 2 ranks"]),
        ('[[variant]]\nname = "a"\noptions.engin = "list"\n' + HALO, ["'engin'", "'engine'"]),
        ('[[variant]]\nname = "a"\n' * 2 + HALO, ["name of its own"]),
        (FIGURE + 'metric = "items_serched"', ["'items_serched'", "'items_searched'"]),
        (FIGURE + 'metric = "max_depth"\napart = "stencl"', ["'stencl'", "'stencil'"]),
        (FIGURE + 'metric = "max_depth"\nwhere.benchmark = "halo"', ["unknown benchmark 'halo'"]),
        (FIGURE + 'metric = "max_depth"\nkind = "map"', ["[[figure]] number 1", "needs 'y'"]),
        (FIGURE + 'metric = "core_hours"\nkind = "table"', ["needs the kind lines or bars"]),
        ("quick_parameters.n = 1\n" + HALO, ["quick_parameters", "no parameter 'n'"]),
        ("launches = 0\n" + HALO, ["at least 1"]),
        ("format = 2\n" + HALO, ["format 1"]),
        ("launches = ", ["not valid TOML"]),
        ("", ["no [[benchmark]]"]),
        ('[[command]]\nname = "x"\ncommand = ["x"]\nfigure = "a+"', ["one group"]),
        (HALO + f"options = {{ size = {LONG_LIST}, bins = {LONG_LIST} }}", ["39,601", "10,000"]),
        (
            HALO
            + 'options = { size = "1:1G", bins = "1:16M", stencil = [7, 27], hints = "off,on", '
            + 'order = "race,ideal,reverse,shuffle" }',
            ["12,400"],
        ),
    ],
)
@pytest.mark.sampled
def test_a_mistake_names_the_file_and_the_cause(tmp_path, text, causes):
    result = dry_run(tmp_path, text)
    message = result.err.splitlines()[-1]
    assert result.code == 2 and all(cause in message for cause in [*causes, "study.toml"]), message


def test_a_study_as_people_save_it_reads_like_a_clean_one(tmp_path):
    clean = load_study(str(write_study(tmp_path, "launches = 4\n" + QUICK_POINT)), False, {}, None)
    text = "\ufeff# Ünicode banner\n\nLaunches = 4\n" + QUICK_POINT.replace("size", "SIZE")
    (tmp_path / "study.toml").write_bytes(text.replace("\n", "\r\n").encode())
    assert load_study(str(tmp_path / "study.toml"), False, {}, None) == clean


def test_the_quick_form_has_its_own_parameters_and_leaves_out_a_long_command():
    programs = {"lulesh": "lulesh", "fds": "fds", "lulesh_size": "5"}
    quick, full = (load_study("applications", form, programs, None) for form in (True, False))
    assert [(c.command, c.ranks) for c in quick.commands] == [
        (["lulesh", "-s", "5", "-i", "50"], 8)
    ]
    assert quick.left_out == ["fds, which has no quick form"]
    assert [command.ranks for command in full.commands] == [27, 8]
    assert {variant.env["OMP_NUM_THREADS"] for variant in quick.variants} == {"1"}


def test_threads_are_spread_only_where_each_rank_has_a_host(tmp_path):
    text = "spread_threads = true\n" + HALO
    (shared,) = commands_of(dry_run(tmp_path, text))
    (apart,) = commands_of(dry_run(tmp_path, text, "--hosts", "a,b"))
    assert "OMP_PROC_BIND" not in shared and "OMP_PROC_BIND=spread" in apart


def test_a_grid_becomes_one_launch_for_each_point(tmp_path):
    text = HALO + 'options = { threads = ["2,2,2", "4x4"], size = [0, "1K:4K"], overtaking = true }'
    commands = commands_of(dry_run(tmp_path, text))
    assert len(commands) == 8
    assert {"--threads=2x2x2", "--size=2048", "--overtaking=on"} <= set(shlex.split(commands[2]))


@pytest.mark.parametrize(
    ("mpicc", "launcher", "threaded", "plain", "many"),
    [
        (
            "mpicc.openmpi",
            "mpirun",
            "node:OVERSUBSCRIBE --bind-to none",
            "--bind-to core",
            "ppr:4:node",
        ),
        ("mpicc.mpich", "mpirun", "-ppn 1 -bind-to none -genvall", "-bind-to core", "-ppn 4"),
        (
            "mpicc.openmpi",
            "srun",
            "--cpus-per-task=64 --cpu-bind=none",
            "--nodes=2 --ntasks-per-node=1",
            "per-node=4",
        ),
    ],
)
def test_on_a_cluster_ranks_cross_the_network(tmp_path, mpicc, launcher, threaded, plain, many):
    text = f'[[variant]]\nname = "a"\nmpicc = "{mpicc}"\n{HALO}{QUICK_POINT}'
    text += '[[benchmark]]\nname = "tagmatch_mbw_mr"\nranks = 8\noptions.size = 8\n'
    allocation = {"SLURM_JOB_NUM_NODES": "2", "SLURM_CPUS_ON_NODE": "64"}
    commands = commands_of(dry_run(tmp_path, text, "--launcher", launcher, env=allocation))
    for command, expected in zip(commands, [threaded, plain, many], strict=True):
        assert expected in command


def test_too_few_launches_are_said_before_the_run(tmp_path):
    result = dry_run(
        tmp_path, 'launches = 3\n[[variant]]\nname = "a"\n[[variant]]\nname = "b"\n' + HALO
    )
    assert "--launches 7 or more" in result.err


def test_a_probes_variable_without_the_probe_is_refused(tmp_path):
    result = dry_run(tmp_path, 'env.MATCHBENCH_ENGINE = "auto"\n' + HALO)
    assert result.code == 2 and 'needs probe = "ob1" or "ucx"' in result.err
    result = dry_run(tmp_path, "env.MATCHBENCH_UCX_ONE_BUCKET = 1\n" + HALO)
    assert result.code == 2 and 'probe = "ucx"' in result.err


@pytest.mark.parametrize("name", list_bundled())
@pytest.mark.slow
def test_every_bundled_study_is_valid_at_full_scale(tmp_path, name):
    assert commands_of(matchbench("run", name, "--out", tmp_path, "--dry-run"))


def test_the_halo_study_has_the_papers_method_and_shapes(tmp_path):
    result = matchbench("run", "halo", "--out", tmp_path, "--dry-run")
    assert "50 times" in result.out
    assert len(commands_of(result)) == 52  # the table's 54 rows name 1x1x1 twice for each stencil
    assert all("--warmup=1 --trials=1" in command for command in commands_of(result))


def test_doctor_says_what_is_there_and_how_to_get_the_rest(tmp_path):
    rows = matchbench("doctor", "--mpicc", "mpicc.openmpi").out.splitlines()
    assert any(row.startswith("yes  depth and engines") for row in rows)
    assert "the probes need Open MPI" in matchbench("doctor", "--mpicc", "mpicc.mpich").out
    bare = matchbench("doctor", env={"PATH": str(tmp_path)})
    assert bare.code == 77 and "apt install openmpi-bin" in bare.out and "install cmake" in bare.out


def test_build_gives_programs_and_a_probe():
    lines = dict(line.split(": ") for line in matchbench("build").out.splitlines())
    assert lines.keys() == {"programs", "ob1 probe"}
    assert "building" not in matchbench("build").err
