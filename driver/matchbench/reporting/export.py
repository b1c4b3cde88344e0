"""Every sample as one row of CSV."""

import csv
from collections.abc import Mapping
from typing import TextIO

from matchbench.analysis.card import read_share, requests_offload
from matchbench.analysis.environments import list_hosts, name_library
from matchbench.reading.folders import Results
from matchbench.reading.launches import Launch

LEADING = ["variant", "launch", "benchmark"]
TRAILING = ["metric", "unit", "source", "trial", "value"]
ORIGIN = ["run", "date", "hosts", "mpi"]
LABELS = ["threading"]  # facts without which a figure would mislead


def as_text(value: object) -> object:
    """A spreadsheet would run a cell that begins like a formula. The apostrophe stops that."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return value
    text = str(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _describe_origin(run: str, launch: Launch) -> list[object]:
    hosts = " ".join(list_hosts([launch]))
    return list(map(as_text, [run, launch.started, hosts, name_library(launch)]))


def write_csv(runs: Mapping[str, Results], file: TextIO) -> int:
    """Returns the number of cases that failed, and so have no row."""
    launches = {launch: name for name, results in runs.items() for launch in results.launches}
    params = list({name: None for run in launches for case in run.cases for name in case.params})
    writer = csv.writer(file)
    headings = [f"param_{name}" if name in LEADING + TRAILING + ORIGIN else name for name in params]
    facts = [n for n in LABELS if any(n in case.facts for run in launches for case in run.cases)]
    requesting = (case for run in launches if requests_offload(run) for case in run.cases)
    shares = ["card_share"] if any(read_share(case) is not None for case in requesting) else []
    writer.writerow(map(as_text, [*LEADING, *headings, *facts, *shares, *TRAILING, *ORIGIN]))
    for number, (launch, run) in enumerate(launches.items(), 1):
        origin = _describe_origin(run, launch)
        for case in launch.cases:
            values = [case.params.get(name, "") for name in params]
            values += [case.facts.get(name, "") for name in facts]
            if shares:
                values.append("" if (share := read_share(case)) is None else share)
            identity = [launch.variant or "", number, launch.benchmark, *values]
            for name, metric in case.metrics.items():
                start = [*map(as_text, [*identity, name, metric.unit, metric.source])]
                samples = enumerate(metric.samples, 1)
                writer.writerows([*start, *sample, *origin] for sample in samples)
    return sum(case.status != "ok" for launch in launches for case in launch.cases)
