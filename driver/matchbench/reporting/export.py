"""Every sample as one row of CSV."""

import csv
from typing import TextIO

from matchbench.analysis.card import read_share, requests_offload
from matchbench.reading.folders import Results

LEADING = ["variant", "launch", "benchmark"]
TRAILING = ["metric", "unit", "source", "trial", "value"]
LABELS = ["threading"]  # facts without which a figure would mislead


def as_text(value: object) -> object:
    """A spreadsheet would run a cell that begins like a formula. The apostrophe stops that."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return value
    text = str(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_csv(results: Results, file: TextIO) -> int:
    """Returns the number of cases that failed, and so have no row."""
    launches = results.launches
    params = list({name: None for run in launches for case in run.cases for name in case.params})
    writer = csv.writer(file)
    headings = [f"param_{name}" if name in LEADING + TRAILING else name for name in params]
    facts = [n for n in LABELS if any(n in case.facts for run in launches for case in run.cases)]
    requesting = (case for run in launches if requests_offload(run) for case in run.cases)
    shares = ["card_share"] if any(read_share(case) is not None for case in requesting) else []
    writer.writerow(map(as_text, [*LEADING, *headings, *facts, *shares, *TRAILING]))
    for number, launch in enumerate(launches, 1):
        for case in launch.cases:
            values = [case.params.get(name, "") for name in params]
            values += [case.facts.get(name, "") for name in facts]
            if shares:
                values.append("" if (share := read_share(case)) is None else share)
            identity = [launch.variant or "", number, launch.benchmark, *values]
            for name, metric in case.metrics.items():
                start = [*map(as_text, [*identity, name, metric.unit, metric.source])]
                writer.writerows([*start, *sample] for sample in enumerate(metric.samples, 1))
    return sum(case.status != "ok" for launch in launches for case in launch.cases)
