"""A probe under a library of the same version and size as its own, but of another build."""

import re
import shlex
from pathlib import Path

import pytest

from support import PROBED, UCX, run

BUILD_ID_NOTE = b"\x03\0\0\0GNU\0"
LIBRARIES = [
    pytest.param(PROBED, "ompi_info", "libmpi", id="libmpi"),
    pytest.param(PROBED, "ompi_info", "libopen-pal", id="libopen-pal"),
    pytest.param(UCX, "ucx_info", "libuct", id="libuct"),
    pytest.param(UCX, "ucx_info", "libucs", id="libucs"),
    pytest.param(UCX, "ucx_info", "libucp", id="libucp"),
]


def plant_rebuild(folder, tool, name):
    """A command that puts a copy with another build id in the library's place, for one shell."""
    if run(["unshare", "-rm", "true"]).code != 0:
        pytest.skip("cannot mount a file over a library")
    loaded = run(["sh", "-c", f'ldd "$(command -v {tool})"']).out
    library = Path(re.search(rf"{name}\.so\S* => (\S+)", loaded)[1]).resolve()
    content = bytearray(library.read_bytes())
    content[content.index(BUILD_ID_NOTE) + len(BUILD_ID_NOTE)] ^= 1
    (folder / "rebuilt").write_bytes(content)
    return shlex.join(["mount", "--bind", str(folder / "rebuilt"), str(library)])


@pytest.mark.parametrize(("stack", "tool", "name"), LIBRARIES)
def test_env_sh_refuses_it(tmp_path, stack, tool, name):
    script = f'{plant_rebuild(tmp_path, tool, name)} && . "$0"'
    result = run(["unshare", "-rm", "sh", "-c", script, stack.env_script])
    assert (result.code, result.err.count("probe is stale")) == (77, 1), result.err


@pytest.mark.parametrize(("stack", "tool", "name"), LIBRARIES)
def test_a_shell_that_was_set_up_before_stops_the_job(tmp_path, stack, tool, name):
    script = f'. "$0" && {plant_rebuild(tmp_path, tool, name)} && exec "$@"'
    job = [*stack.launcher, "-np", 3, stack.build / "tests/ordering", "1", "1", "plain"]
    env = stack.env | {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    result = run(["unshare", "-rm", "sh", "-c", script, stack.env_script, *job], env, limit=60)
    assert (result.code, result.err.count("Rerun scripts/build-probe")) == (77, 1), result.err
    assert name in result.err
