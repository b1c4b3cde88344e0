"""Tabulates a study's results for docs/results.md, and measures what no study can."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from matchbench.errors import InputError
from measuring import (
    advice_speed,
    calibration,
    driver_speed,
    histories,
    profiling_cost,
    sampling_accuracy,
    table,
    twins,
)
from measuring.common import MeasurementError


def make_parser() -> argparse.ArgumentParser:
    """Each section's arguments are the parameters of its function."""
    parser = argparse.ArgumentParser(prog="scripts/measure", description=__doc__)
    sections = parser.add_subparsers(required=True)

    def add(name: str, function: Callable[..., None]) -> argparse.ArgumentParser:
        section = sections.add_parser(name, help=function.__doc__, description=function.__doc__)
        section.set_defaults(function=function)
        return section

    section = add("table", table.print_figures)
    section.add_argument("folder", type=Path, help="the --out of matchbench run")
    section.add_argument("figures", nargs="+", help="metrics, observed values, or launch_seconds")
    section.add_argument(
        "--over",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="the baseline: a variant, benchmark, figure or param. Of several, the first that fits",
    )
    section = add("twins", twins.compare_with_osu)
    section.add_argument("osu", type=Path, help="the folder of OSU's programs")
    section.add_argument("ours", type=Path, help="the folder of ours, such as build/bin")
    section.add_argument("--launches", type=int, default=10)
    section = add("profiling-cost", profiling_cost.measure)
    section.add_argument("--mpicc", default="mpicc")
    meaning = "a pattern whose group is a time in the output; default: the launch's wall time"
    section.add_argument("--figure", default=r"^launch took (\S+)", help=meaning)
    section.add_argument("--launches", type=int, default=12)
    section.add_argument("command", nargs="+", help="with its launcher, after --")
    section = add("sampling-accuracy", sampling_accuracy.measure)
    section.add_argument("--stride", type=int, default=1, help="between tags")
    section.add_argument("--launches", type=int, default=3)
    section.add_argument("launch", nargs="+", help="the launcher and the program, after --")
    add("advice-speed", advice_speed.measure).add_argument("profile", type=Path)
    add("driver-speed", driver_speed.measure)
    add("calibration", calibration.simulate_verdicts)
    add("histories", histories.simulate)
    return parser


if __name__ == "__main__":
    arguments = vars(make_parser().parse_args())
    try:
        arguments.pop("function")(**arguments)
    except (MeasurementError, InputError, OSError) as error:
        sys.exit(f"scripts/measure: {error}")
