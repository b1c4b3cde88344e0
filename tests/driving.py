"""Runs the driver, and makes synthetic results for it."""

import importlib
import json
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile

import psutil

from builds import prepare
from matchbench import cli
from support import BUILD, ROOT, Result, clean_environment

DRIVER = [sys.executable, "-m", "matchbench"]
# The tests in tests/mpi run the optimised probes, which take much longer to compile.
QUICK_PROBES = {"MATCHBENCH_PROBE_CFLAGS": "-O0"}
DRIVER_ENV = {"PYTHONPATH": str(ROOT / "driver"), "MATCHBENCH_CACHE": str(BUILD / "cache")}
DRIVER_ENV |= {"MATCHBENCH_BUILD": f"{BUILD}/ci:{BUILD}/mpich"} | QUICK_PROBES
SLOW_TO_IMPORT = [f"matchbench.commands.{name}" for name in cli.MODULES.values()]
SLOW_TO_IMPORT += ["matchbench.reporting.page", "bs4", "scipy.stats"]
HOSTILE = """=a b'"$(touch pwned)`touch pwned`<script>alert(1)</script>$x$"""
QUICK_POINT = '[[benchmark]]\nname = "tagmatch_latency"\noptions = { size = 8, iterations = 50 }\n'


class PopenInThisSession(subprocess.Popen):
    """Linux schedules each session apart, so ranks in a new one could not yield to other tests."""

    def __init__(self, *arguments, start_new_session=False, **options):
        super().__init__(*arguments, process_group=0 if start_new_session else None, **options)


def _become_driver(words, env, cwd, streams, times_points):
    os.setpgid(0, 0)
    if not times_points:  # for the forecast, which takes seconds
        sys.modules["matchbench.running.forecast"].PILOT_SECONDS = -1
    if words[:1] == ["run"]:  # drawing takes most of a short run; `report` still does it
        html = sys.modules["matchbench.reporting.html"]
        html.draw_all = lambda charts: [{"png": b""}] * len(charts)
    if "OMPI_MCA_mpi_yield_when_idle" in env:
        subprocess.Popen = PopenInThisSession
    os.chdir(cwd or ".")
    os.environ.clear()
    os.environ.update(env)
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
    sys.stdout, sys.stderr = os.fdopen(1, "w"), os.fdopen(2, "w", buffering=1)
    sys.argv = ["matchbench", *words]
    cli.main()


def _read_back(stream):
    stream.seek(0)
    return stream.read().decode(errors="replace")


def start(*words, **options):
    """For a test that acts while the driver runs."""
    command = [*DRIVER, *map(str, words)]
    env = clean_environment() | prepare(command, DRIVER_ENV)
    return subprocess.Popen(command, env=env, **options)


def matchbench(*words, env=None, limit=400, cwd=None, times_points=False):
    """In a fork of this process, which spares each call a second or two of importing."""
    for module in SLOW_TO_IMPORT:
        importlib.import_module(module)
    words = list(map(str, words))
    env = clean_environment() | prepare(words, DRIVER_ENV | (env or {}))
    with Path(os.devnull).open() as nothing, TemporaryFile() as out, TemporaryFile() as err:
        arguments = (words, env, cwd, [nothing, out, err], times_points)
        driver = multiprocessing.get_context("fork").Process(target=_become_driver, args=arguments)
        driver.start()
        driver.join(limit)
        if driver.is_alive():
            os.killpg(driver.pid, signal.SIGTERM)
            driver.join(10)
            driver.kill()
            raise TimeoutError(f"matchbench {words} did not end:\n{_read_back(err)}")
        return Result(driver.exitcode, _read_back(out), _read_back(err))


def read_answer(output):
    """The lines of the last paragraph."""
    return output.rpartition("\n\n")[2].splitlines()


def write_study(folder, text):
    path = folder / "study.toml"
    path.write_text(text)
    return path


def run_study(tmp_path, text, *words, **options):
    study = write_study(tmp_path, text)
    return matchbench("run", study, "--out", tmp_path / "out", *words, **options)


def find_leftovers(tmp_path):
    study_id = json.loads((tmp_path / "out/study.json").read_text())["id"]
    processes = psutil.process_iter(["environ"])
    return [p for p in processes if (p.info["environ"] or {}).get("MATCHBENCH_LAUNCH") == study_id]


def wait_until(condition, limit=120):
    deadline = time.monotonic() + limit
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def unpack(archive, folder):
    folder.mkdir(exist_ok=True)
    subprocess.run(["tar", "xf", archive, "-C", folder], check=True, timeout=60)
    return folder


def read_launches(folder):
    """The run, case and end records of every launch in a study's folder."""
    paths = sorted(folder.glob("[!.]*/*.jsonl"))
    return [[json.loads(line) for line in path.read_text().splitlines()] for path in paths]


def make_case(params, value, metric="latency_us", better="lower"):
    if value is None:
        return {"record": "case", "params": params, "status": "timeout", "reason": "planted"}
    figure = {"unit": "us", "better": better, "source": "synthetic", "samples": [value]}
    return {"record": "case", "params": params, "status": "ok", "metrics": {metric: figure}}


def write_synthetic(
    folder, values, launches=20, noise=0.005, paired=True, environment=None, **kind
):
    """One variant, named as its folder is. `values` maps sizes to true values, or None to fail."""
    folder.mkdir(parents=True, exist_ok=True)
    generator = random.Random(folder.name)
    benchmark, variant = kind.pop("benchmark", "synthetic"), kind.pop("variant", folder.name)
    params = kind.pop("params", {})
    for number in range(launches):
        first = {"record": "run", "schema": 1, "benchmark": benchmark}
        first["environment"] = environment or {}
        if paired:
            first["launch"] = {"study": "s", "variant": variant, "round": number}
        cases = [
            make_case(params | {"size": size}, value and value * generator.gauss(1, noise), **kind)
            for size, value in values.items()
        ]
        records = [first, *cases, {"record": "end", "status": "ok"}]
        (folder / f"{number}.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
    return folder


def compare(*words):
    """The exit status, the JSON document and standard error."""
    result = matchbench("compare", *words, "--json", "-")
    return result.code, json.loads(result.out), result.err
