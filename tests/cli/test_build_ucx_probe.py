"""What scripts/build-probe --ucx refuses. The other tests use the real build."""

import os
import re

import pytest

from builds import require
from support import BUILD, ROOT, run

UCX_ENV = BUILD / "ci/probe/ucx/env.sh"
BUILD_UCX = [ROOT / "scripts/build-probe", "--ucx", "--mpicc", "mpicc.openmpi"]
# Skips UCX's own files, and gives the installed library as the result of linking them.
IDLE_COMPILER = """#!/bin/sh
case " $* " in
*" -c "*) exit ;;
*-soname,libucp*) while [ "$1" != -o ]; do shift; done; exec cp {library} "$2" ;;
esac
exec cc "$@"
"""


@pytest.fixture(scope="module")
def installed():
    """The version and the folder of the MPI's UCX."""
    return re.match(r"UCX (\S+) in (.*), checksum", run([*BUILD_UCX, "--check"]).out).groups()


def write_script(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path


def make_source(folder, version):
    (folder / "src/ucp/tag").mkdir(parents=True)
    (folder / "src/ucp/tag/tag_match.inl").write_text("something else\n")
    (folder / "src/link").symlink_to("../absent/submodule")  # as in a git checkout of 1.22
    parts = zip(["major", "minor", "patch"], version.split("."), strict=True)
    (folder / "configure.ac").write_text("".join(f"define([ucx_ver_{n}], {v})\n" for n, v in parts))
    return folder


@pytest.mark.parametrize(
    ("version", "code", "cause"), [("1.2.3", 2, "not the source"), (None, 77, "does not apply")]
)
def test_a_wrong_source_installs_nothing(tmp_path, installed, version, code, cause):
    source = make_source(tmp_path / "ucx", version or installed[0])
    result = run([*BUILD_UCX, "--source", source, "--prefix", tmp_path / "p"])
    (message,) = result.err.splitlines()
    assert result.code == code and cause in message
    assert not (tmp_path / "p").exists()


def test_another_ucx_info_on_the_path_is_not_asked(tmp_path, installed):
    write_script(tmp_path / "ucx_info", "#!/bin/sh\necho '# Version 1.99.0'\n")
    result = run([*BUILD_UCX, "--check"], {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert result.out.startswith(f"UCX {installed[0]} in ")


def test_an_unpatched_library_fails_the_check_and_is_not_installed(tmp_path, installed):
    require("ucx")  # which has put the source in the cache
    compiler = IDLE_COMPILER.format(library=f"{installed[1]}/libucp.so.0")
    env = {"CC": str(write_script(tmp_path / "cc", compiler))}
    result = run([*BUILD_UCX, "--prefix", tmp_path / "p"], env)
    assert result.code == 77 and "not the patched one" in result.err.splitlines()[-1]
    assert [path.name for path in (tmp_path / "p").iterdir()] == [".lock"]


def test_a_changed_ucx_makes_the_probe_stale(tmp_path):
    require("ucx")
    planted = tmp_path / "env.sh"
    planted.write_text(UCX_ENV.read_text().replace("libuct.so.0", "libucs.so.0"))
    for script, code in [(UCX_ENV, 0), (planted, 77)]:
        result = run(["sh", "-c", '. "$0"', script])
        assert (result.code, "stale" in result.err) == (code, code != 0)
    advice = run(["sh", "-c", '. "$0"', planted], {"MATCHBENCH_CALLER": "driver"}).err
    assert "matchbench build" in advice and "build-probe" not in advice


@pytest.mark.parametrize("place", ["TMPDIR", "--prefix"])
def test_a_full_disk_is_named(tmp_path, place):
    require("ucx")
    small = tmp_path / "small"
    small.mkdir()
    mount = 'mount -t tmpfs -o size=16k none "$0" && exec "$@"'
    if run(["unshare", "-rm", "sh", "-c", mount, small, "true"]).code != 0:
        pytest.skip("cannot mount a small disk")
    env = {"TMPDIR": str(small)} if place == "TMPDIR" else {}
    prefix = tmp_path / "p" if env else small
    result = run(["unshare", "-rm", "sh", "-c", mount, small, *BUILD_UCX, "--prefix", prefix], env)
    *progress, message = result.err.splitlines()
    assert result.code == 1 and f"holds {small} is full" in message and place in message
    assert all(line.startswith("build-probe: finding") for line in progress)
