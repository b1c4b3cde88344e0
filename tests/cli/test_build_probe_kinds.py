"""The table of probe kinds: --list, --check, and loading and unloading each kind."""

import shutil

import pytest

from builds import require
from driving import matchbench
from support import BUILD, ROOT, assert_refused, run

BUILD_PROBE = ROOT / "scripts/build-probe"
UNLOAD = ROOT / "scripts/lib/unload-probes.sh"
LOADING_ORDERS = [["plugin"], ["ucx"], ["plugin", "ucx"], ["ucx", "plugin", "plugin"]]


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def check(kind, mpicc, *more, env=None):
    return run([BUILD_PROBE, "--kind", kind, "--mpicc", mpicc, "--check", *more], env)


def environment_after(*steps, env=None):
    """A path is sourced, and text is run."""
    lines = [step if isinstance(step, str) else f". '{step}'" for step in steps]
    result = run(["bash", "-euc", "\n".join([*lines, "env -0"])], env)
    assert (result.code, result.err) == (0, "")
    return dict(entry.split("=", 1) for entry in result.out.split("\0") if entry)


@pytest.fixture
def current():
    require("ob1", "ucx")
    return BUILD / "ci/probe"


@pytest.fixture
def own_settings(tmp_path):
    """Folders of the user's that are named as the probes' are."""
    for folder in ("ucx", "plugin"):
        (tmp_path / folder / "lib").mkdir(parents=True)
    return {
        "LD_LIBRARY_PATH": f"{tmp_path}/ucx/lib::/a b/*",
        "OMPI_MCA_mca_base_component_path": f"{tmp_path}/plugin/lib:SYSTEM_DEFAULT",
        "PMIX_MCA_mca_base_component_path": "/own/pmix",
        "OMPI_MCA_orte_fork_agent": "nice -n 1",
    }


def test_the_list_names_each_kind_and_the_preferred_comes_first():
    engine = "OMPI_MCA_pml_ob1_match_engine MATCHBENCH_ENGINE"
    assert run([BUILD_PROBE, "--list"]).out.splitlines() == [
        f"ob1\tob1\tplugin/env.sh\t{engine}",
        f"ucx\tucx\tucx/env.sh\tMATCHBENCH_UCX_ONE_BUCKET {engine}",
    ]


def test_a_new_kind_is_one_new_file(tmp_path):
    shutil.copytree(ROOT / "scripts/lib", tmp_path / "scripts/lib")
    script = shutil.copy(BUILD_PROBE, tmp_path / "scripts")
    (tmp_path / "scripts/lib/probes/a.sh").write_text(
        "probe_preference[a]=3 probe_pml[a]=cm probe_folder[a]=there probe_variables[a]='X Y'\n"
        "a_fits() { echo fits; }\na_build() { echo built; }\na_unload() { assign X; }\n"
    )
    assert run([script, "--list"]).out.splitlines()[2:] == ["a\tcm\tthere/env.sh\tX Y"]
    assert run([script, "--kind", "a", "--check"]).out == "fits\n"
    assert run([script, "--kind=a"]).out == "built\n"
    unload = tmp_path / "scripts/lib/unload-probes.sh"
    assert "X" not in environment_after(unload, env={"X": "1"})


@pytest.mark.parametrize(("kind", "library"), [("ob1", "Open MPI"), ("ucx", "UCX")])
def test_check_names_the_library_or_the_reason_and_writes_nothing(tmp_path, kind, library):
    env = {"MATCHBENCH_CACHE": str(tmp_path / "cache")}
    fitting = check(kind, "mpicc.openmpi", "--prefix", tmp_path / "prefix", env=env)
    (identity,) = fitting.out.splitlines()
    assert fitting.code == 0 and identity.startswith(library)
    refused = check(kind, "mpicc.mpich", "--prefix", tmp_path / "prefix", env=env)
    assert (refused.code, refused.out) == (77, "")
    assert "needs Open MPI" in refused.err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_the_ucx_probe_does_not_fit_an_open_mpi_without_ucx(tmp_path):
    write_script(tmp_path / "ompi_info", "echo mca:pml:ob1:version:mca:2.1.0")
    result = check("ucx", write_script(tmp_path / "mpicc", "echo mpicc: Open MPI 5.0.7"))
    assert result.code == 77 and "without UCX" in result.err


def test_the_ucx_identity_is_of_the_library_that_the_mpi_loads(tmp_path):
    folder = check("ucx", "mpicc.openmpi").out.split(" in ")[1].split(",")[0]
    for name in ("bin", "lib"):
        (tmp_path / name).mkdir()
    for letter in "pt":
        shutil.copy(f"{folder}/libuc{letter}.so.0", tmp_path / "lib")
    write_script(tmp_path / "bin/ucx_info", "echo '# UCT version=1.12.1 revision dc92435'")
    identities = set()
    for _ in range(2):
        with (tmp_path / "lib/libuct.so.0").open("ab") as library:
            library.write(b"another build")
        result = check("ucx", "mpicc.openmpi", env={"LD_LIBRARY_PATH": str(tmp_path / "lib")})
        assert result.out.startswith(f"UCX 1.12.1 in {tmp_path}/lib,"), result.err
        identities.add(result.out)
    assert len(identities) == 2


@pytest.mark.parametrize(("folder", "kinds"), [("ucx", ["ucx"]), ("plugin", ["ob1", "ucx"])])
def test_each_loaded_kind_is_listed_once(current, folder, kinds):
    script = current / folder / "env.sh"
    assert sorted(environment_after(script, script)["MATCHBENCH_PROBES"].split(" ")) == kinds


@pytest.mark.parametrize("order", LOADING_ORDERS, ids="-".join)
def test_unloading_restores_the_environment(current, own_settings, order):
    scripts = [current / folder / "env.sh" for folder in order]
    for env in ({}, own_settings):
        before = environment_after(env=env)
        assert environment_after(*scripts, env=env) != before
        assert environment_after(*scripts, UNLOAD, env=env) == before


@pytest.mark.parametrize("sign", [". Source it.", " of matchbench 0.0.9."])
def test_a_probe_of_another_version_is_refused(tmp_path, sign):
    (tmp_path / "probe/plugin/lib").mkdir(parents=True)
    (tmp_path / "probe/plugin/env.sh").write_text(f"# Written by scripts/build-probe{sign}\n")
    sourced = {"OMPI_MCA_mca_base_component_path": f"{tmp_path}/probe/plugin/lib"}
    result = run([BUILD_PROBE, "--check"], sourced)
    assert (result.code, result.out) == (77, "") and "another version" in result.err
    assert_refused(matchbench("doctor", env=sourced), "matchbench", 2, "open a new shell")
    require("ci")
    (tmp_path / "share").symlink_to(BUILD / "ci/share")
    words = ["profile", "--out", tmp_path / "out", "--", "mpirun", "true"]
    result = matchbench(*words, env={"MATCHBENCH_BUILD": str(tmp_path)})
    assert_refused(result, "matchbench", 2, "env.sh is not of matchbench", "build it again")


@pytest.mark.parametrize("pml", ["ob1", "ucx", "^cm"])
def test_the_users_pml_stays(current, pml):
    chosen = f"export OMPI_MCA_pml={pml}"
    ob1, ucx = current / "plugin/env.sh", current / "ucx/env.sh"
    for steps in ([chosen], [chosen, ob1, ucx], [ucx if pml == "ob1" else ob1, chosen]):
        assert environment_after(*steps, UNLOAD)["OMPI_MCA_pml"] == pml


def test_unloading_changes_nothing_but_the_probes_variables(current):
    show = "declare -F; set +o; shopt; trap; pwd; compgen -v | grep -v '^BASH'"
    script = f'. "$1"; . "$0"; {show}'
    unloaded = run(["bash", "-c", script, UNLOAD, current / "env.sh"])
    untouched = run(["bash", "-c", script, "/dev/null", "/dev/null"])
    assert (unloaded.code, unloaded.err, unloaded.out) == (0, "", untouched.out)
