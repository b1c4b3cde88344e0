"""The settings in effect: how they are recorded and compared, and which of them do nothing."""

import json
from pathlib import Path

import pytest

from driving import QUICK_POINT, compare, matchbench, run_study, write_synthetic
from matchbench.analysis.settings import list_setting_differences
from matchbench.reading.settings import Settings
from profiling import launch, profile

SECRETS = ["FI_CXI_COLL_MCAST_TOKEN", "FI_OPX_UUID", "FI_CXI_COLL_JOB_ID", "OMPI_MCA_some_key"]
UCX = {"OMPI_MCA_pml": "ucx", "OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any"}


def make_study(mpicc="", **changed):
    env = "".join(f"env.{name} = {json.dumps(str(value))}\n" for name, value in changed.items())
    variant = f'[[variant]]\nmpicc = "{mpicc}"\nname = '
    return f'launches = 1\n{variant}"a"\n{variant}"b"\n{env}{QUICK_POINT}'


def list_names(a, b):
    return [each.name for each in list_setting_differences(a, b)]


def test_a_renamed_setting_is_compared_with_its_former_self():
    old = Settings({"btl_vader_eager_limit": "4096", "btl_vader_fbox_size": "4096"}, {}, [])
    new = Settings({"btl_sm_eager_limit": "512", "btl_sm_fbox_size": "4096"}, {}, [])
    (change,) = list_setting_differences(old, new)
    assert (change.name, change.before, change.after) == ("btl_sm_eager_limit", "4096", "512")


def test_preloads_and_deliberate_settings_come_before_defaults_and_builds():
    old = Settings({"a_default": "1", "z_set": "1", "flag": "y"}, {"libc.so": "1"}, [])
    values = {"a_default": "2", "z_set": "2", "flag": "true", "only_here": "1"}
    new = Settings(values, {"libc.so": "2", "libz.so": "3"}, ["libz.so"], {"z_set": "a file"})
    assert list_names(old, new) == ["libz.so", "z_set", "a_default", "libc.so"]


def test_results_without_settings_are_never_called_the_same(tmp_path):
    sides = [write_synthetic(tmp_path / n, {8: 1}, environment={"pml": "ob1"}) for n in "ab"]
    assert "The settings in effect were not recorded" in matchbench("compare", *sides).out
    assert not compare(*sides)[1]["settings_known"]


def test_a_secret_in_old_records_is_neither_shown_nor_a_difference(tmp_path):
    sides = []
    for name in "ab":
        variables = dict.fromkeys(SECRETS, f"hush-{name}") | {"UCX_IB_PKEY": name}
        sides.append(write_synthetic(tmp_path / name, {8: 1}, environment={"variables": variables}))
    assert list(compare(*sides)[1]["environment_differences"]) == ["variables.UCX_IB_PKEY"]
    assert matchbench("report", sides[0], "--out", tmp_path / "page").code == 0
    page = (tmp_path / "page/report.html").read_text()
    assert "UCX_IB_PKEY" in page and "hush-" not in page


@pytest.mark.slow
def test_no_secret_is_stored_by_a_study_or_a_profile(tmp_path):
    env = dict.fromkeys(SECRETS, "hush-hush") | {"FI_PLANTED": "kept-kept"}
    assert run_study(tmp_path, make_study(), env=env).code == 0
    assert profile(tmp_path / "profile", launch("queued", "ci", 2, "halo", 1), env=env)[0].code == 0
    for folder in ("out", "profile"):
        stored = b"".join(p.read_bytes() for p in (tmp_path / folder).rglob("*") if p.is_file())
        assert b"kept-kept" in stored and b"hush-hush" not in stored


@pytest.mark.slow
def test_a_parameter_file_is_named_with_what_it_changed(tmp_path):
    file = tmp_path / "etc/openmpi-mca-params.conf"
    file.parent.mkdir()
    usual = Path("/etc/openmpi/openmpi-mca-params.conf").read_text()
    file.write_text(f"{usual}\nbtl_vader_eager_limit = 2048\n")
    assert run_study(tmp_path, make_study(OPAL_SYSCONFDIR=file.parent)).code == 0
    out = tmp_path / "out"
    for sides in ([out], [out / "a", out / "b"]):
        differences = compare(*sides)[1]["environment_differences"]
        assert next(iter(differences.items())) == (
            "btl_vader_eager_limit",
            {"a": "4096", "b": "2048"},
        )
    assert f"4096  ->  2048 (from {file})" in matchbench("compare", out).out
    assert not any("btl_vader_fbox" in path.read_text() for path in out.glob("*/*.jsonl"))


@pytest.mark.slow
def test_a_threshold_in_ucxs_own_file_is_a_difference(tmp_path):
    (tmp_path / "ucx.conf").write_text("UCX_RNDV_THRESH=256\n")
    assert run_study(tmp_path, make_study(UCX_CONFIG_DIR=tmp_path), env=UCX).code == 0
    document = compare(tmp_path / "out")[1]
    assert document["environment_differences"]["UCX_RNDV_THRESH"] == {"a": "auto", "b": "256"}
    assert document["setting_sources"]["UCX_RNDV_THRESH"] == ["", f"{tmp_path}/ucx.conf"]


@pytest.mark.slow
@pytest.mark.parametrize("mpicc", ["mpicc.openmpi", "mpicc.mpich"])
def test_an_mpi_differs_from_itself_in_no_setting_and_resumes(tmp_path, mpicc):
    assert run_study(tmp_path, make_study(mpicc)).code == 0
    document = compare(tmp_path / "out")[1]
    assert document["settings_known"] and document["environment_differences"] == {}

    manifest = tmp_path / "out/study.json"
    stored = json.loads(manifest.read_text())
    assert run_study(tmp_path, make_study(mpicc), "--launches", 2, cwd=tmp_path).code == 0
    name = next(name for name in stored["settings"]["b"]["values"] if "eager" in name.lower())
    stored["settings"]["b"]["values"][name] = "planted"
    stored["settings"]["b"]["sources"][name] = "a file"
    manifest.write_text(json.dumps(stored))
    result = run_study(tmp_path, make_study(mpicc), "--launches", 3)
    assert result.code == 2 and f"{name} under 'b' was 'planted'" in result.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mpicc", "env", "slip", "meant"),
    [
        ("mpicc.openmpi", {}, "OMPI_MCA_btl_vader_eagr_limit", "OMPI_MCA_btl_vader_eager_limit"),
        ("mpicc.openmpi", UCX, "UCX_RNDV_TRESH", "UCX_RNDV_THRESH"),
        ("mpicc.mpich", {}, "MPIR_CVAR_BCAST_MIN_PROC", "MPIR_CVAR_BCAST_MIN_PROCS"),
    ],
)
def test_a_variant_that_differs_only_by_a_slip_is_refused(tmp_path, mpicc, env, slip, meant):
    result = run_study(tmp_path, make_study(mpicc, **{slip: 8}), env=env)
    assert (result.code, result.err.count(f"did you mean {meant}?")) == (2, 1), result.err
    assert not list(tmp_path.glob("out/*/*.jsonl"))


@pytest.mark.slow
def test_a_ucx_setting_for_mpi_alone_is_no_slip(tmp_path):
    result = run_study(tmp_path, make_study(UCX_MPI_RNDV_THRESH=256), env=UCX)
    assert result.code == 0 and "does nothing" not in result.err


@pytest.mark.slow
def test_a_slip_beside_a_real_difference_is_a_warning(tmp_path):
    result = run_study(tmp_path, make_study(OMPI_MCA_btl_vader_eagr_limit=8, OMP_NUM_THREADS=1))
    assert result.code == 0 and "warning: OMPI_MCA_btl_vader_eagr_limit does nothing" in result.err


@pytest.mark.slow
def test_doctor_and_profile_name_a_slip_but_nothing_that_they_cannot_ask_about(tmp_path):
    env = {"OMPI_MCA_btl_vader_eagr_limit": "8", "OMPI_MCA_btl_vader_eager_limit": "4096"}
    env |= {"OMPI_MCA_coll_hcoll_enable": "0", "FI_CXI_OFLOW_BUF_SIZE": "8", "I_MPI_NO_SUCH": "1"}
    profile = ["profile", "--pmpi", "--out", tmp_path / "profile", "--", "true"]
    for result in (matchbench("doctor", env=env), matchbench(*profile, env=env)):
        (line,) = [
            each for each in (result.out + result.err).splitlines() if "does nothing" in each
        ]
        assert "OMPI_MCA_btl_vader_eagr_limit does nothing" in line
