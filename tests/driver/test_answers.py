"""An outside command's time counts only if both variants gave the same answer."""

import pytest

from driving import compare, matchbench, run_study, write_script

VARIANTS = '[[variant]]\nname = "a"\n[[variant]]\nname = "b"\n'
PROGRESS = "echo time: 0.100; echo time: 0.400"
FIGURE = "figure = 'time: ([0-9.]+)'\n"
CHECK = "check = 'energy = (\\S+)'\n"
# Five pairs are the fewest that can pass, and one is enough to see a wrong answer.
TO_PASS = 5


def judge(tmp_path, a, b, keys, launches=1):
    for name, script in (("a", a), ("b", b)):
        write_script(tmp_path / f"app-{name}", script)
    command = '[[command]]\nname = "app"\ncommand = ["./app-{variant}"]\nranks = 1\n'
    result = run_study(tmp_path, f"launches = {launches}\n{VARIANTS}{command}{keys}")
    code, document, _ = compare(tmp_path / "out")
    return code, [row["verdict"] for row in document["points"]], result.out


def test_an_error_with_exit_0_is_no_improvement(tmp_path):
    code, verdicts, text = judge(tmp_path, PROGRESS, "echo ERROR: no input", "")
    assert (code, verdicts) == (3, ["unverified"])
    assert "only B prints 'ERROR: no input'" in text and "--set app_check=" in text


def test_a_program_that_quits_early_is_no_improvement(tmp_path):
    code, verdicts, text = judge(tmp_path, "seq -f 'step %g' 100", "seq -f 'step %g' 3", "")
    assert (code, verdicts) == (3, ["unverified"]) and "B prints fewer of 'step #'" in text


def test_a_variants_name_in_the_output_is_no_difference(tmp_path):
    command = '[[command]]\nname = "app"\ncommand = "echo a bad case, {variant}"\nranks = 1\n'
    run_study(tmp_path, f"launches = 1\n{VARIANTS}{command}")
    assert [row["verdict"] for row in compare(tmp_path / "out")[1]["points"]] == ["inconclusive"]


@pytest.mark.sampled
@pytest.mark.parametrize("last", ["nan", "-NaN", "inf", "******"])
def test_a_last_figure_that_is_not_finite_fails_the_launch(tmp_path, last):
    code, verdicts, text = judge(tmp_path, PROGRESS, f"{PROGRESS}; echo 'time: {last}'", FIGURE)
    assert (code, verdicts) == (1, ["broken"]) and "not finite" in text


@pytest.mark.slow
def test_output_may_differ_in_its_numbers(tmp_path):
    a, b = (f"echo step {n} at 1.5e-{n}, $0; echo time: 0.4000" for n in (7, 1234))
    assert judge(tmp_path, a, b, FIGURE, TO_PASS)[:2] == (0, ["no-worse"])


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        ("energy = 1.001", "wrong-answer"),
        ("energy = low", "wrong-answer"),
        ("energy = nan", "broken"),
        ("no energy", "broken"),
    ],
)
def test_an_answer_that_differs_is_a_regression(tmp_path, answer, verdict):
    assert judge(tmp_path, "echo energy = 1.0", f"echo {answer}", CHECK)[:2] == (1, [verdict])


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "keys"), [("1.00005D0", ""), ("1.01", "check_tolerance = 2\n")])
def test_answers_that_agree_let_the_rest_of_the_output_differ(tmp_path, answer, keys):
    a = "echo energy = 1.0; echo time: 0.4000"
    b = f"echo Hello; echo energy = 7; echo energy = {answer}; echo time: 0.4000"
    assert judge(tmp_path, a, b, FIGURE + CHECK + keys, TO_PASS)[:2] == (0, ["no-worse"])


@pytest.mark.slow
def test_a_command_has_its_own_tolerance_or_does_not_gate(tmp_path):
    def judge_with(keys):
        return judge(tmp_path, "echo time: 1.000", "echo time: 1.200", FIGURE + keys, 6)

    assert judge_with("")[:2] == (1, ["regression"])
    assert judge_with("tolerance = 30\n")[:2] == (0, ["equivalent"])
    code, verdicts, text = judge_with("gates = false\n")
    assert (code, verdicts) == (3, ["regression"])  # nothing is left that could pass
    assert "Shown, but no part of the verdict: app" in text


@pytest.mark.slow
def test_upgrade_loads_modules_and_shows_the_application_first(tmp_path):
    for name, answer in (("old", 1), ("new", 2)):
        (tmp_path / name).write_text(f"#%Module\nsetenv ANSWER {answer}\n")
    settings = ["old_modules=old", "new_modules=new", "app=printenv ANSWER", r"app_check=(\d)"]
    words = [word for setting in settings for word in ("--set", setting)]
    words += ["--only", "application", "--only", "ordering", "--launches", 1]
    env = {"MODULEPATH": str(tmp_path)}
    matchbench("run", "upgrade", "--quick", "--out", tmp_path / "out", *words, env=env)
    code, document, _ = compare(tmp_path / "out")
    first = document["points"][0]
    assert (code, first["benchmark"], first["notes"]) == (
        1,
        "application",
        ["A answers 1, and B 2"],
    )
