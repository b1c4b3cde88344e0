"""The logs that sites keep. Each folder of tests/data/logs is a way in which they can mislead."""

import csv
import io
import random
from collections import Counter

import pytest

from driving import compare, matchbench, read_answer, run_study, write_synthetic
from matchbench.analysis.comparison import compare_variants
from matchbench.analysis.offload import judge_offload
from matchbench.reading.folders import load_results
from matchbench.reading.logs import read_log
from support import ROOT, STOCK

LOGS = ROOT / "tests/data/logs"
TITLE = "# OSU MPI Latency Test v5.8\n# Size          Latency (us)\n"
ROWS = ["8 2.40\n", "1024 3.70\n", "65536 14.20\n"]
WHOLE = TITLE + "".join(ROWS)
CRASH = "[n1:77] *** Process received signal ***\n"


def export(path):
    result = matchbench("export", path, "--csv", "-")
    return list(csv.DictReader(io.StringIO(result.out))), result.err


def read(text):
    notes = []
    launches = read_log(text, "log", notes.append)
    return [case for launch in launches for case in launch.cases], notes


def write_side(folder, texts):
    folder.mkdir()
    for number, text in enumerate(texts):
        (folder / f"{number}.out").write_text(text)
    return folder


def count_verdicts(document):
    return Counter(point["verdict"] for point in document["points"])


@pytest.mark.parametrize(
    ("name", "code", "verdicts", "every_row_has"),
    [
        ("crashed-launches", 3, {"failed": 3}, "failed in 4 of 12 launches"),
        ("rate-as-latency", 1, {"regression": 3}, "'unit': '1/s', 'better': 'higher'"),
        ("thread-counts", 3, {"missing": 6}, "'threads': '"),
        ("header-settings", 1, {"regression": 3, "equivalent": 6}, "'launches': 10"),
        ("timestamps", 1, {"regression": 3}, "'launches': 10"),
        ("rounding", 3, {"inconclusive": 1}, "too few digits"),
        ("imb", 1, {"regression": 3}, "'metric': 'latency_us'"),
    ],
)
def test_each_case_gets_its_verdict(name, code, verdicts, every_row_has):
    status, document, _ = compare(LOGS / name / "A", LOGS / name / "B")
    assert (status, count_verdicts(document)) == (code, verdicts)
    assert all(every_row_has in str(point) for point in document["points"])
    assert not document["environments_known"] and not document["unread"]


@pytest.mark.parametrize(
    ("path", "column", "values", "complaint"),
    [
        ("foreign-table/job.out", "size", {"8": 2.4, "1024": 3.7, "65536": 14.2}, "job.out:9-12"),
        ("glued-lines/run.out", "size", {"0": 1.9, "8": 2.4, "1024": 3.7, "65536": 14.2}, ""),
        ("thread-counts/B/run10.out", "threads", {"4:4": 42.52}, ""),
        (
            "smb/run.out",
            "pattern",
            {"single-direction": 2210450.25, "pair-based": 1840300.5}
            | {"pre-post": 1912775.75, "all-start": 2075010},
            "",
        ),
        (
            "fresh/osu-datatypes.out",
            "datatype",
            {"": 0.4502, "MPI_INT": 0.4931, "MPI_FLOAT": 0.5397},
            "",
        ),
        ("fresh/osu-threads.out", "threads", {"2:2": 10400.7654}, ""),
        (
            "fresh/imb-hydra-labels.out",
            "benchmark",
            {"imb_pingpong": 18.92, "imb_uniband": 4990831, "imb_barrier": 0.85},
            "",
        ),
        ("fresh/imb-groups.out", "group", {"0": 3.05, "1": 2.41}, ""),
        ("fresh/imb-out-of-memory.out", "size", {"0": 0, "8388608": 500.85}, "1 cases did not"),
    ],
)
def test_each_log_exports_its_values(path, column, values, complaint):
    rows, err = export(LOGS / path)
    assert {row[column]: float(row["value"]) for row in rows} == values  # the last of each
    assert complaint in err and bool(err) == bool(complaint)


def test_advice_and_environments_fit_single_logs():
    result = matchbench("compare", LOGS / "few-launches/A.out", LOGS / "few-launches/B.out")
    assert result.code == 3 and "collect 5 more OSU logs" in result.out.splitlines()[-1]
    assert "--out" not in result.out and "are the same" not in result.out


def test_wrong_data_comes_first_and_blocks_the_offload_advice(tmp_path):
    out = matchbench("report", LOGS / "offload-failures/study", "--out", tmp_path, "--plots", 1).out
    assert "16 of 16 launches: a message arrived with wrong data" in read_answer(out)[0]
    assert "wins from 16 KiB to 64 KiB" in out
    assert "Nothing is suggested" in out and "UCX_RC_MLX5_TM_ENABLE" not in out


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("", "", "use: UCX_RC_MLX5_TM_ENABLE=y"),
        ("on/16.jsonl", "", "Results that are unread: 1"),
        ("on/15.jsonl", '{"record": "shutdown", "reason": "planted"}', "after measuring"),
        (
            "other/0.jsonl",
            '{"record": "run", "schema": 1, "benchmark": "tagmatch_latency", '
            '"launch": {"study": "s", "variant": "other", "round": 0}}',
            "other (B) against off (A). Points that failed",
        ),
    ],
)
def test_any_other_trouble_blocks_the_offload_advice_too(tmp_path, name, text, said):
    for path in (LOGS / "offload-failures/study").glob("*/*"):
        lines = path.read_text().splitlines(keepends=True)
        (tmp_path / path.parent.name).mkdir(exist_ok=True)
        sound = "".join(line for line in lines if '"size": 4096' not in line)
        (tmp_path / path.parent.name / path.name).write_text(sound)
    if name:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        with (tmp_path / name).open("a") as file:
            file.write(text)
    variants = load_results(tmp_path).variants
    lines = judge_offload(variants, compare_variants(variants, 0.05))
    assert said in lines[0 if name else -1]
    assert ("Nothing is suggested" in lines[-1]) == bool(name)


@pytest.mark.parametrize(
    ("b", "code", "verdicts", "unread"),
    [
        ([WHOLE], 0, {"equivalent": 3}, 0),
        ([TITLE + ROWS[0]], 3, {"failed": 2, "equivalent": 1}, 0),
        ([WHOLE + CRASH], 3, {"failed": 1, "equivalent": 3}, 0),
        ([WHOLE.replace("3.70", "3.7\x00")], 3, {"equivalent": 3}, 1),
        ([""], 3, {"equivalent": 3}, 1),
        ([CRASH], 3, {"equivalent": 3}, 1),
        ([WHOLE + TITLE.replace("Latency (us)", "Furlongs")], 3, {"equivalent": 3}, 1),
        ([WHOLE + "bytes  MB/s\n131072 9000.00\n"], 3, {"equivalent": 3}, 1),
        ([WHOLE + "".join(ROWS)], 3, {"equivalent": 3}, 1),
    ],
)
def test_one_odd_log_among_good_ones_is_never_overlooked(tmp_path, b, code, verdicts, unread):
    sides = write_side(tmp_path / "a", [WHOLE] * 8), write_side(tmp_path / "b", [WHOLE] * 8 + b)
    (sides[1] / "job.sh").write_text("srun osu_latency\n")
    status, document, err = compare(*sides)
    assert (status, count_verdicts(document), len(document["unread"])) == (code, verdicts, unread)
    assert "job.sh" in err and bool(document["shutdown_trouble"]) == (b == [WHOLE + CRASH])


@pytest.mark.parametrize(
    ("a", "b", "code", "verdicts"),
    [
        (WHOLE, TITLE, 1, {"broken": 3}),
        (WHOLE, TITLE + ROWS[0] + CRASH, 1, {"broken": 2, "equivalent": 1}),
        (WHOLE, TITLE + ROWS[0], 3, {"missing": 2, "equivalent": 1}),
        (TITLE + ROWS[0] + CRASH, TITLE + ROWS[0] + CRASH, 3, {"equivalent": 1}),
    ],
)
def test_launches_that_all_stop_alike_do_not_pass(tmp_path, a, b, code, verdicts):
    sides = write_side(tmp_path / "a", [a] * 6), write_side(tmp_path / "b", [b] * 6)
    status, document, _ = compare(*sides)
    assert (status, count_verdicts(document)) == (code, verdicts)


SMB_LINE = "16 6 4096 128 8 8388608 8 2210450.25 1840300.50 1912775.75 2075010.00 "
IMB_TITLE = "# Benchmarking PingPong\n#bytes #repetitions t[usec] Mbytes/sec defects\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("DATA VALIDATION ERROR: osu_latency exited with status 1", "found wrong data"),
        ("FAILED: MPI_SUM on MPI_INT had 2 of 9 tests fail data validation.", "found wrong data"),
        ("!!!!  1  BENCHMARK FAILED     !!!!", "found wrong data"),
        ("1: Error PingPong,size = 8,sample #0", "found wrong data"),
        ("CHECK FAILURES: rank 1: 3", "found wrong data"),
        ("*** An error occurred in MPI_Init", "did not start"),
        ("Fatal error in internal_Init: Other MPI error", "did not start"),
        ("There are not enough slots available in the system", "did not start"),
        ("osu_bw: error while loading shared libraries: libmpi.so.40", "did not start"),
        (f"{SMB_LINE}[n1:77] UCX  WARN  unused variable", "left out"),
        (SMB_LINE[:37] + CRASH, "left out"),
        ("pair-based: 1840300.50", "left out"),
        ("n17: # OSU MPI Bandwidth Test v7.4", "left out"),
        (IMB_TITLE + "8 1000 2.00 4.00 -nan", "left out"),
        ("Calculating send overhead\n1 3.992 3.992", "no table"),
    ],
)
def test_a_loss_between_whole_tests_is_named(text, said):
    cases, notes = read(f"{WHOLE}{text}\n{WHOLE}")
    (note,) = notes
    assert len(cases) == 6 and said in note.text and note.loses_result


def test_smbs_own_check_is_named_but_proves_nothing():
    _, (note,) = read("job size : 2\nsingle direction : 10.00\nbuffers differ\n")
    assert "buffers differ" in note.text and not note.loses_result


@pytest.mark.parametrize(
    "message",
    [
        "The user-provided time limit for job execution has been reached:",
        "[mpiexec@n1] APPLICATION TIMED OUT, TIMEOUT = 60s",
        "=>> PBS: job killed: walltime 61 exceeded limit 60",
        "n1: rank 1 died from signal 11",
        "job.sh: line 3:  4711 Killed                  mpirun osu_latency",
        "Aborted (core dumped)",
    ],
)
def test_a_job_that_was_ended_may_have_lost_rows(message):
    (launch,) = read_log(WHOLE + message, "log", pytest.fail)
    assert message[:12] in launch.list_losses()[0]


@pytest.mark.parametrize("broken", ["", "8 1000 2.00 4.00 0.00\n" + CRASH])
def test_an_imb_table_is_not_made_whole_by_the_next_title(tmp_path, broken):
    whole = IMB_TITLE + "8 1000 2.00 4.00 0.00\n16 1000 2.00 8.00 0.00\n"
    side = write_side(tmp_path / "a", [IMB_TITLE + broken + whole])
    assert load_results(side).launches[0].cases[-1].status == "failed"


@pytest.mark.parametrize(
    ("head", "row", "setting"),
    [
        (
            "# Number of Sender threads: 8\n# Number of Receiver threads: 4\n"
            + TITLE.replace("MPI", "MPI-CUDA Multi-threaded"),
            ROWS[0],
            {"threads": "8:4"},
        ),
        (TITLE.replace("(us)", "(us)  Transmit Size"), "8 2.40 4", {"derived_datatype": "YES"}),
        ("Dimensions size = 4 2 \n" + TITLE, ROWS[0], {"grid": "4x2"}),
    ],
)
def test_rarer_settings_identify_the_point(head, row, setting):
    cases, notes = read(f"{head}{row}\n" * 2)
    assert ([case.params for case in cases], notes) == ([{"size": 8} | setting] * 2, [])


def test_a_death_between_whole_runs_of_our_own_is_named(tmp_path):
    run = (write_synthetic(tmp_path / "a", {1: 1.0}) / "0.jsonl").read_text()
    cases, (note,) = read(f"{run}srun: error: n1: task 0: Killed\n{run}")
    assert len(cases) == 2 and "a job died" in note.text and note.loses_result


def test_a_run_of_our_own_that_stops_has_failed_at_its_missing_points(tmp_path):
    a, b = (write_synthetic(tmp_path / name, {1: 1.0, 2: 2.0}) for name in "ab")
    lines = (b / "3.jsonl").read_text().splitlines(keepends=True)
    (b / "3.jsonl").write_text("".join(f"[1,0]<stdout>:{line}" for line in lines[:2]))
    status, document, _ = compare(a, b)
    assert (status, count_verdicts(document)) == (3, {"failed": 1, "equivalent": 1})


def test_a_variant_with_no_results_keeps_the_others_from_passing(tmp_path):
    for name in "ab":
        write_synthetic(tmp_path / name, {1: 1.0})
    (tmp_path / "study.json").write_text('{"format": 1, "id": "s", "variants": ["a", "b", "c"]}')
    status, document, _ = compare(tmp_path)
    assert (status, document["unread"]) == (3, ["'c' has no results"])


def test_the_column_with_more_digits_is_judged(tmp_path):
    head = "# OSU MPI Multiple Bandwidth / Message Rate Test v5.8\n# Size  MB/s  Messages/s\n"
    a = write_side(tmp_path / "a", [head + "1 0.04 44000.00\n4096 180.22 44000.00\n"] * 8)
    b = write_side(tmp_path / "b", [head + "1 0.04 36000.00\n4096 180.22 44000.00\n"] * 8)
    status, document, _ = compare(a, b)
    rows = [(point["metric"], point["verdict"]) for point in document["points"]]
    assert (status, rows) == (1, [("message_rate", "regression"), ("bandwidth_mb_s", "equivalent")])


def test_an_outside_commands_figure_keeps_its_printed_precision(tmp_path):
    text = "launches = 1\n[[command]]\nname = 'c'\nranks = 1\nfigure = 't=(\\S+)'\n"
    assert run_study(tmp_path, text + "command = ['echo', 't=1.5D+03']\n").code == 0
    (launch,) = load_results(tmp_path / "out").launches
    assert launch.cases[0].metrics["figure_of_merit"].resolution == 100


@pytest.mark.parametrize(
    ("text", "params", "metric", "value"),
    [
        ("# OSU MPI Barrier Latency Test v7.4\n# Avg Latency(us)\n  1.25", {}, "latency_us", 1.25),
        (
            "# OSU MPI Non-blocking Barrier Latency Test v5.3\n# Overall = Coll. Init + Compute\n"
            "# Overall(us)  Compute(us)  Pure Comm.(us)  Overlap(%)\n 9.50  4.00  5.00  10.00",
            {},
            "overall_time_us",
            9.5,
        ),
        (
            "# OSU OpenSHMEM Atomic Operation Rate Test v5.3\n"
            "# Operation  Million ops/s  Latency (us)\nshmem_int_fadd  0.50  2.00",
            {"operation": "shmem_int_fadd"},
            "latency_us",
            2,
        ),
        (
            "# OSU MPI Init Test v7.4\nnprocs: 4, min: 20 ms, max: 40 ms, avg: 31 ms",
            {"ranks": 4},
            "init_time_ms",
            31,
        ),
        (
            "Calculating receive overhead\nwork iter_t base_t\n1 3.992 3.992\n"
            "msgsize iterations iter_t work_t overhead base_t avail(%)\n"
            "8 1000 8.000 6.000 2.125 4.000 46.9",
            {"size": 8, "direction": "receive"},
            "overhead_us",
            2.125,
        ),
    ],
)
def test_tests_with_other_shapes_are_read(text, params, metric, value):
    (case,), notes = read(text)
    gated = {name: each.median for name, each in case.metrics.items() if each.gated}
    assert (case.params, gated, notes) == (params, {metric: value}, [])


@pytest.mark.parametrize(("program", "cases"), [("msgrate", 4), ("rma_msgrate", 2)])
def test_our_own_line_of_numbers_is_read(program, cases):
    out = STOCK.bench(program, "-o -i 1 -m 2 -c 1K --trials 1").out
    found, notes = read(out)
    rates = [metric.median for case in found for metric in case.metrics.values()]
    assert (rates, notes) == ([float(word) for word in out.split()[-cases:]], [])


# The property test. Each line comes with the figures that it holds, by their params.
def make_osu(draw):
    threads, datatype = f"{draw.randint(1, 9)}:2", draw.choice(["MPI_INT", "MPI_FLOAT"])
    yield f"# Number of Sender threads: {threads[0]} ", {}
    yield "# Number of Receiver threads: 2", {}
    yield "# OSU MPI Multi-threaded Latency Test v7.4", {}
    yield f"# Datatype: {datatype}.", {}
    yield "# Size       Avg Latency(us)", {}
    for size in (4**power for power in range(draw.randint(1, 6))):
        value = draw.randrange(10**7) / 100
        yield f"{size:<10}{value:18.2f}", {(size, threads, datatype, "latency_us"): value}


def make_imb(draw):
    ranks = draw.randint(2, 999)
    yield "#" + "-" * 40, {}
    yield "#    Intel(R) MPI Benchmarks 2021.3, MPI-1 part", {}
    yield "# Benchmarking Uniband ", {}
    yield f"# #processes = {ranks} ", {}
    yield "       #bytes #repetitions   Mbytes/sec      Msg/sec", {}
    for size in (4**power for power in range(draw.randint(1, 6))):
        megabytes, rate = draw.randrange(10**7) / 100, draw.randrange(10**7)
        figures = {(size, ranks, "bandwidth_mb_s"): megabytes, (size, ranks, "message_rate"): rate}
        yield f"{size:13}{1000:13}{megabytes:13.2f}{rate:13}", figures
    yield "# All processes entering MPI_Finalize", {}


def make_smb(draw):
    names = ["job size", "npeers", "niters", "nmsgs", "nbytes", "cache size", "ppn"]
    settings = [draw.randint(1, 9999) for _ in names]
    patterns = ["single-direction", "pair-based", "pre-post", "all-start"]
    rates = {(*settings, name, "message_rate"): draw.randrange(10**9) / 100 for name in patterns}
    if draw.random() < 0.5:
        yield (
            " ".join([*map(str, settings), *(f"{rate:.2f}" for rate in rates.values()), ""]),
            rates,
        )
        return
    for name, value in zip(names, settings, strict=True):
        yield f"{name + ':':12}{value}", {}
    for key, rate in rates.items():
        yield f"{key[-2].replace('single-', 'single '):>10}: {rate:.2f}", {key: rate}


LABELS = ["", "[1,0]<stdout>:", "Tue Mar  4 09:15:00 2031[1,0]<stdout>:", "[0] ", " 0: "]
LABELS += ["[Tue Mar  4 09:15:00 2031][1,0]<stdout>: ", "[1,0][n1:66]<stdout>: ", "09:15:00  "]
BANNERS = ["Job 4711 began on n17", "[n1:77] 1 more process has sent help", "-" * 30, "", "0"]


def write_log(draw):
    """The text, its whole figures, those in a line that was cut, and whether any line was."""
    text, whole, cut, is_damaged = "", [], [], False
    for make in draw.choices([make_osu, make_imb, make_smb], k=draw.randint(1, 4)):
        lines, label = list(make(draw)), draw.choice(LABELS)
        ending = draw.randrange(3 * len(lines))  # a third are cut
        for number, (line, figures) in enumerate(lines[: ending + 1]):
            if draw.random() < 0.1 and text.endswith("\n"):
                text += draw.choice(BANNERS) + "\n"
            if number == ending:
                line, is_damaged = line[: draw.randrange(len(line.rstrip()))], True
            # A line that is cut before its first figure has none to name.
            has_begun = "." in line or (make is not make_smb and len(line.split()) > 1)
            (whole if number != ending else cut if has_begun else []).extend(figures.items())
            text += label + line + ("" if ">:" in label and draw.random() < 0.2 else "\n")
        text += "" if text.endswith("\n") else "\n"
    return text, whole, cut, is_damaged


@pytest.mark.parametrize("seed", range(4))
def test_each_value_is_read_exactly_or_named_as_skipped(seed):
    draw = random.Random(seed)
    for _ in range(250):
        text, whole, cut, is_damaged = write_log(draw)
        cases, notes = read(text)
        found = [
            ((*case.params.values(), name), metric.median)
            for case in cases
            for name, metric in case.metrics.items()
        ]
        was_read, was_written = Counter(map(frozen, found)), Counter(map(frozen, whole))
        is_told = any(note.loses_result for note in notes) or any(c.reason for c in cases)
        assert was_read <= was_written, text
        assert is_told or (was_read == was_written and not cut), text
        assert is_damaged or not is_told, text


def frozen(item):
    key, value = item
    return frozenset(Counter(key).items()), value
