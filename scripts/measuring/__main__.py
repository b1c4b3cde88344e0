"""Prints the tables of docs/results.md, from the builds that scripts/test leaves in build/."""

import argparse
import sys

from measuring import (
    advice_scale,
    calibration,
    driver,
    engines,
    fingerprint,
    gate,
    halo,
    league,
    miniapps,
    onesided,
    partitioned,
    probe,
    profiler,
    simulation,
    tagmatch,
    twins,
)
from measuring.launching import MeasurementError

SECTIONS = {
    "halo-paper": halo.compare_with_paper,
    "probe-cost": probe.measure_cost,
    "instructions": probe.count_instructions,
    "engines": engines.measure_in_mpi,
    "engine-in-ucx": league.measure_in_ucx,
    "league": league.measure_league,
    "simulator": engines.measure_in_simulator,
    "queue-depth": tagmatch.measure_curves,
    "fingerprint": fingerprint.count_right,
    "fingerprint-busy": fingerprint.count_right_when_busy,
    "harness-cost": tagmatch.measure_harness_cost,
    "twins": twins.compare_with_osu,
    "finepoints": partitioned.measure_finepoints,
    "finepoints-native": partitioned.measure_against_native,
    "finepoints-halo": partitioned.measure_halo,
    "one-sided": onesided.compare_models,
    "contexts": onesided.compare_contexts,
    "one-sided-cost": onesided.measure_harness_cost,
    "app-exchanges": miniapps.compare_exchanges,
    "app-hints": miniapps.compare_engines,
    "app-weak-scaling": miniapps.scale_weakly,
    "app-growth": miniapps.grow_tenfold,
    "tracing-cost": profiler.measure_tracing_cost,
    "profile-cost": profiler.measure_cost,
    "profile-memory": profiler.measure_memory,
    "gate": gate.pass_quickly,
    "gate-planted": gate.find_planted_slowdown,
    "gate-pairing": gate.compare_pairings,
    "simulated-depth": simulation.compare_with_probes,
    "remedies": simulation.apply_remedies,
    "advice-speed": advice_scale.measure_speed,
    "calibration": calibration.simulate_verdicts,
    "driver-speed": driver.measure_speed,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/measure", description=__doc__)
    parser.add_argument("sections", nargs="+", choices=SECTIONS)
    parser.add_argument("--launches", type=int, default=20, help="of each arm (default 20)")
    arguments = parser.parse_args()
    if arguments.launches < 6:
        parser.error("a 95% interval needs at least 6 launches")
    try:
        for name in arguments.sections:
            print(f"\n## {name}\n", flush=True)
            SECTIONS[name](arguments.launches)
    except MeasurementError as error:
        sys.exit(f"scripts/measure: {error}")


main()
