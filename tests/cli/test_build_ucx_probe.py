"""What scripts/build-probe --ucx refuses. The other tests use the real build."""

import os

import pytest

from builds import require
from support import BUILD, ROOT, run

UCX_ENV = BUILD / "ci/probe/ucx/env.sh"


def make_source(folder, version):
    (folder / "src/ucp/tag").mkdir(parents=True)
    (folder / "src/ucp/tag/tag_match.inl").write_text("something else\n")
    parts = zip(["major", "minor", "patch"], version.split("."), strict=True)
    (folder / "configure.ac").write_text("".join(f"define([ucx_ver_{n}], {v})\n" for n, v in parts))
    return folder


@pytest.mark.parametrize(
    ("version", "code", "cause"), [("1.2.3", 2, "not the source"), ("1.13.9", 77, "does not apply")]
)
def test_a_wrong_source_installs_nothing(tmp_path, version, code, cause):
    tool = tmp_path / "ucx_info"
    tool.write_text("#!/bin/sh\necho '# Version 1.13.9'\n")
    ldd = tmp_path / "ldd"
    ldd.write_text("#!/bin/sh\necho '  libuct.so.0 => /lib/libuct.so.0 (0x1)'\n")
    for script in (tool, ldd):
        script.chmod(0o755)
    source = make_source(tmp_path / "ucx", version)
    command = [
        ROOT / "scripts/build-probe",
        "--ucx",
        "--source",
        source,
        "--prefix",
        tmp_path / "p",
    ]
    result = run(command, {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert result.code == code and cause in result.err
    assert not (tmp_path / "p").exists()


def test_a_changed_ucx_makes_the_probe_stale(tmp_path):
    require("ucx")
    planted = tmp_path / "env.sh"
    planted.write_text(UCX_ENV.read_text().replace("libuct.so.0", "libucs.so.0"))
    for script, code in [(UCX_ENV, 0), (planted, 77)]:
        result = run(["sh", "-c", '. "$0"', script])
        assert (result.code, "stale" in result.err) == (code, code != 0)
