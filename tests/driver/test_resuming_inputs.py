"""A study is not resumed once a file that its launches read has changed."""

import pytest

from driving import read_launches, run_study, write_script
from support import assert_refused

COMMAND = 'launches = 1\n[[command]]\nname = "app"\nranks = 1\ncommand = "{}"\n'


def assert_refused_after(change, tmp_path, command, cause, env=None):
    text = COMMAND.format(command)
    assert run_study(tmp_path, text, env=env).code == 0
    change()
    result = run_study(tmp_path, text, "--launches", 2, env=env)
    assert_refused(result, "matchbench", 2, "must not be mixed", cause)


def test_another_program_behind_a_wrapper_is_refused(tmp_path):
    app = write_script(tmp_path / "app", "echo 1")
    assert_refused_after(
        lambda: write_script(app, "echo 2"), tmp_path, "env A=1 ./app", f"the file {app}"
    )


@pytest.mark.sampled
@pytest.mark.parametrize(
    "command", ["cat in.txt", "sh -c 'cat <in.txt'", "sort --random-source=in.txt"]
)
def test_a_changed_input_is_refused(tmp_path, command):
    (path := tmp_path / "in.txt").write_text("cells = 1\n" * 9)
    assert_refused_after(lambda: path.write_text("cells = 2\n"), tmp_path, command, str(path))


@pytest.mark.parametrize(
    ("variable", "name", "setting"),
    [
        ("OPAL_SYSCONFDIR", "openmpi-mca-params.conf", "btl_vader_eager_limit"),
        ("UCX_CONFIG_DIR", "ucx.conf", "UCX_RNDV_THRESH"),
    ],
)
def test_a_changed_parameter_file_is_refused_with_the_setting(tmp_path, variable, name, setting):
    (path := tmp_path / name).write_text(f"{setting} = 4096\n")
    assert_refused_after(
        lambda: path.write_text(f"# tuned\n{setting} = 512\n"),
        tmp_path,
        "true",
        f"{setting} in {path} under 'default' was '4096' and is now '512'",
        {variable: str(tmp_path)},
    )


def test_a_file_that_the_command_writes_is_no_input(tmp_path):
    text = COMMAND.format("sh -c 'date +%N >>result.txt'")
    for launches in (1, 2, 3):
        assert run_study(tmp_path, text, "--launches", launches).code == 0
    assert len(read_launches(tmp_path / "out")) == 3


def test_an_input_that_was_edited_during_one_launch_is_no_output(tmp_path):
    (path := tmp_path / "in.txt").write_text("cells = 1\n")
    write_script(tmp_path / "app", "! mkdir edited || echo cells = 2 >in.txt")
    text = COMMAND.format("./app in.txt")
    assert run_study(tmp_path, text, "--launches", 2).code == 0
    result = run_study(tmp_path, text, "--launches", 3)
    assert_refused(result, "matchbench", 2, "must not be mixed", str(path))
