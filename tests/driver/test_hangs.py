"""Real jobs that never finish, and what advise says of each."""

import subprocess
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driving import start, wait_until
from matchbench.advising.hangs.telling import spell_ranks
from matchbench.profiling.unmatched import Sums, make_envelope, recover
from profiling import advise, drive, find_line, launch, profile
from support import BUILD

BOTH_MPIS = pytest.mark.parametrize("mpi", ["ci", "mpich"])
CASES = {  # the cause, the lines that it must name, and words of its text
    "sends": ("cycle", ["sends"], "only while its message is small"),
    "polls": ("cycle", ["polls", "polled"], "0 -> 1 -> 0"),
    "threads": ("cycle", ["threads"], "0 -> 1 -> 0"),
    "tag": ("mismatch", ["tag asked", "tag sent"], "with tag 7 on MPI_COMM_WORLD"),
    "one_tag_of_many": ("mismatch", ["one of many"], "asked for tag 57"),
    "communicator": ("mismatch", ["communicator asked", "communicator sent"], "made at stuck.c"),
    "order": ("collective-order", ["order first", "order second"], "with root 1 on rank 0"),
    "crossed": ("collective-order", ["crossed"], "different communicators"),
    "asleep": ("absent-rank", ["meet"], "Rank 1 never arrived, and stayed outside"),
    "skipped": ("absent-rank", ["skipped"], "Rank 1 never arrived, and went on to end"),
    "stopped": ("absent-rank", ["meet"], "Rank 1 died or was stopped"),
    "lost": ("library", ["lost"], "which was sent"),
}


@contextmanager
def running(folder, command, *options, seconds=1.6):
    """It ends as a scheduler's last resort does: the driver and the job are all killed at once."""
    words = ["profile", "--pmpi", "--out", folder, *options, "--", *command]
    driver = start(*words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: len(list(folder.glob("ranks/*.marks"))) >= 2)
        time.sleep(seconds)
        yield
    finally:
        for process in [driver, *psutil.Process(driver.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        driver.wait()


def find_hang(folder):
    said = advise(folder)
    (finding,) = (each for each in said["findings"] if each["kind"] == "hang")
    assert (said["verdict"] == "hang") == (finding["cause"] != "progressing")
    return finding


def check(finding, pattern):
    cause, lines, words = CASES[pattern]
    assert finding["cause"] == cause and words in finding["text"], finding
    assert {find_line(line, "stuck") for line in lines} <= set(finding["places"]), finding


@pytest.mark.slow
@BOTH_MPIS
@pytest.mark.parametrize("pattern", CASES)
def test_each_kind_of_hang_is_named_with_its_lines(tmp_path, mpi, pattern):
    command = launch("stuck", mpi, 2, pattern, 20)
    if pattern == "lost":
        preload = f'LD_PRELOAD="$LD_PRELOAD:{BUILD}/{mpi}/tests/liblossy_library.so" exec "$@"'
        command[-3:-3] = ["sh", "-c", preload, "sh"]
    with running(tmp_path, command):
        pass
    check(find_hang(tmp_path), pattern)


@pytest.mark.exclusive
def test_a_running_job_is_explained_after_it_has_filled_its_trace(tmp_path):
    with running(
        tmp_path, launch("stuck", "mpich", 2, "tag", 30000), "--trace-cap", "64K", seconds=2
    ):
        check(find_hang(tmp_path), "tag")
        text = drive("advise", tmp_path).out
    assert "reached their cap" in text and "ran for 0 s" not in text
    assert f"Rank 1: in MPI_Recv at {find_line('tag asked', 'stuck')}" in text


@pytest.mark.slow
def test_ranks_in_one_state_are_one_line_and_each_is_in_the_json(tmp_path):
    with running(tmp_path, launch("stuck", "ci", 4, "sends"), seconds=3):
        pass
    finding = find_hang(tmp_path)
    (line, unmatched) = finding["details"]
    assert line.startswith("Ranks 0-3: in MPI_Send at stuck.c") and "and 3 more" in unmatched
    assert "to rank 0 with tag 0" in finding["threads"][3]["waits_for"]


@pytest.mark.slow
@BOTH_MPIS
@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("crash", "Rank 1 "),
        ("aborts", "Rank 1 called MPI_Abort"),
        ("mistake", "Rank 1 met a fatal error in MPI_Send"),
    ],
)
def test_the_rank_that_died_first_is_named(tmp_path, mpi, pattern, words):
    # Open MPI 4 sometimes loses the text of a fatal error on its way to the launcher, and says so.
    for attempt in range(5):
        out = tmp_path / str(attempt)
        result, _ = profile(out, launch("stuck", mpi, 2, pattern))
        if "show_help.c" not in result.err:
            break
    finding = find_hang(out)
    assert result.code != 0 and finding["cause"] == "absent-rank", finding
    assert finding["text"].startswith(words) and find_line("meet", "stuck") in finding["places"]


@pytest.mark.slow
@BOTH_MPIS
@pytest.mark.parametrize(("pattern", "ranks"), [("slow", 2), ("slow_worker", 3)])
def test_a_slow_job_is_no_hang_though_a_rank_has_waited_long(tmp_path, mpi, pattern, ranks):
    with running(tmp_path, launch("stuck", mpi, ranks, pattern), seconds=2.8):
        pass
    assert find_hang(tmp_path)["cause"] == "progressing"


@pytest.mark.slow
def test_a_job_that_finished_before_the_one_that_hung_is_left_out(tmp_path):
    first, second = (
        subprocess.list2cmdline(map(str, launch("stuck", "ci", 2, each)))
        for each in ("none", "tag")
    )
    with running(tmp_path, ["sh", "-c", f"{first} && {second}"], seconds=0):
        wait_until(lambda: len(list(tmp_path.glob("ranks/*.marks"))) == 4)
        time.sleep(1.6)
    check(find_hang(tmp_path), "tag")


@settings(derandomize=True, database=None, max_examples=200)
@given(st.lists(st.integers(0, 9), max_size=12), st.data())
def test_the_unreceived_messages_are_recovered_rightly_or_not_at_all(tags, data):
    sent = [make_envelope(0x9E3779B97F4A7C15, 1000 * tag**3 + tag) for tag in tags]
    left = [each for each in sent if data.draw(st.booleans())]
    found = recover(Sums.of(left), sent[-4:], [sent[:3]])
    assert sorted(found.elements()) == sorted(left) if found is not None else len(left) > 1


def test_many_ranks_are_spelt_briefly():
    assert spell_ranks([3, 0, 1, 2, 7]) == "ranks 0-3, 7"
    assert spell_ranks(range(0, 10000, 2)) == "5,000 ranks (0, 2, 4, 6 and more)"
