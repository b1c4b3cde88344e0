"""Measures what each remedy for locks does to the message rate of threads, on a profile's MPI."""

import functools
import json
import statistics
import tomllib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import Field

from matchbench.errors import UnsupportedError, say
from matchbench.files import find_suite, read_text
from matchbench.profiling import surveys
from matchbench.profiling.conditions import Conditions
from matchbench.rank_layout import Layout
from matchbench.reading.documents import build, read_document
from matchbench.running.outcomes import read_success
from matchbench.schema import Count, Number
from matchbench.shell import quote_output
from matchbench.stacks.building import build_program
from matchbench.stacks.launchers import Launcher
from matchbench.stacks.site import Site, count_cpus

KIND, FORMAT = "matchbench thread rates", 1
ROUNDS = 3
MOST_THREADS = 16


@dataclass(frozen=True)
class ThreadRemedy:
    name: str
    action: str
    options: list[str]
    uses_one_thread: bool = False
    ends_sharing: bool = False  # so that it is for threads that share a communicator


@dataclass(frozen=True)
class _Table:
    program: str
    metric: str
    options: list[str]
    remedy: list[ThreadRemedy]


BASELINE = ThreadRemedy("baseline", "", ["--comm=shared"])


@functools.cache
def _read_table() -> _Table:
    path = find_suite() / "data/thread-remedies.toml"
    return build(_Table, tomllib.loads(read_text(path)), path)


def list_thread_remedies() -> list[ThreadRemedy]:
    return _read_table().remedy


@dataclass(frozen=True)
class ThreadRates:
    conditions: Conditions
    program: str
    ranks: Count
    threads: Count
    # For each remedy and round: its rate, over the baseline's in the same round.
    speed_ups: dict[str, Annotated[list[Annotated[Number, Field(gt=0)]], Field(min_length=1)]]
    failures: dict[str, str] = field(default_factory=dict)

    def find_speed_up(self, remedy: ThreadRemedy) -> float:
        return statistics.median(self.speed_ups[remedy.name])


def read_thread_rates(path: Path) -> ThreadRates:
    return build(ThreadRates, read_document(path, KIND, FORMAT), path)


def _measure(launcher: Launcher, layout: Layout, threads: int, remedy: ThreadRemedy) -> float:
    table = _read_table()
    words = [str(build_program(launcher.stack, table.program)), *table.options, *remedy.options]
    words.append(f"--threads={1 if remedy.uses_one_thread else threads}")
    with surveys.make_scratch(launcher) as scratch:
        output = surveys.launch(launcher, layout, [*words, f"--json={scratch}/records"], scratch)
        found = read_success(scratch / "records")
    if found is None:
        own = output.partition(f"{table.program}: ")[2]
        raise UnsupportedError(quote_output(own or output, 1))
    return float(found[1]["metrics"][table.metric]["median"])


@dataclass
class ThreadSurvey:
    threads: int  # of a process of the job
    has_many_ranks: bool
    name: str = "thread-rates.json"
    title: str = "measurement of threads"

    @property
    def kind(self) -> str:
        return f"{self.title} {self._choose_threads()} {self.has_many_ranks} {count_cpus()}"

    def _choose_threads(self) -> int:
        return min(self.threads, MOST_THREADS, count_cpus())

    def take(self, launcher: Launcher, site: Site, job: Conditions) -> tuple[str, bool]:
        threads, layout = self._choose_threads(), site.lay_out(surveys.RANKS, threaded=True)
        if threads == 1 < self.threads:
            raise UnsupportedError("threads cannot meet on the one CPU that is here")
        if not self.has_many_ranks or layout.is_crowded_by(threads):
            layout = site.lay_out(1, threaded=True)  # threads that take turns would meet no lock
        say(f"measuring what helps threads under {launcher.stack.version}; that takes seconds")
        remedies = [each for each in list_thread_remedies() if threads > 1 or each.uses_one_thread]
        rates = ThreadRates(job, _read_table().program, layout.ranks, threads, {})
        for _ in range(ROUNDS):
            baseline = _measure(launcher, layout, threads, BASELINE)
            for remedy in (each for each in remedies if each.name not in rates.failures):
                try:
                    speed_up = _measure(launcher, layout, threads, remedy) / baseline
                    rates.speed_ups.setdefault(remedy.name, []).append(speed_up)
                except UnsupportedError as error:
                    rates.failures[remedy.name] = str(error)
        return json.dumps({"kind": KIND, "format": FORMAT} | asdict(rates)), True

    def find_misfit(self, path: Path, job: Conditions) -> str:
        own = read_thread_rates(path).conditions
        other = job.find_other_build(own) or job.find_other_processor(own)
        return other or job.find_other_setting(own)
