"""The advise subcommand."""

import json
import os
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from matchbench.advising import advice as advising
from matchbench.advising import estimates, verifying
from matchbench.advising.model import SHIPPED, load_model
from matchbench.analysis.intervals import count_least_pairs
from matchbench.errors import InputError, UnsupportedError
from matchbench.files import locked, naming
from matchbench.profiling import summary
from matchbench.profiling.folder import load_profile
from matchbench.profiling.instrument import (
    PROFILED_PML,
    find_stack,
    use_probe,
)
from matchbench.profiling.profile import Profile
from matchbench.reporting.verdicts import printable
from matchbench.stacks import probes


def _replay(found: Profile, folder: Path) -> dict[str, float]:
    if found.source != "probe" or not found.worst.trace:
        return {}
    # A profile may be read on another machine, and any MPI can build the simulator.
    stack = find_stack([], found.mpicc if Path(found.mpicc).exists() else None)
    return estimates.estimate_from_replay(found, folder, estimates.build_replayer(stack))


def _find_probe_script(found: Profile) -> str:
    """Empty where the profile's MPI is not on this machine, or the user has a probe loaded."""
    if "MATCHBENCH_PROBE_BUILT_FOR" in os.environ or not Path(found.mpicc).exists():
        return ""
    return str(probes.build_probe(find_stack([], found.mpicc), probes.find_kind_for(PROFILED_PML)))


def _verify(found: Profile, advice: advising.Advice, arguments: Namespace) -> dict[str, Any]:
    instrument = use_probe(found.command, find_stack([], found.mpicc))
    folder = arguments.results / "verify"
    with locked(folder, 0):
        ratios = list(
            verifying.measure_ratios(found, instrument, advice.engine, folder, arguments.pairs)
        )
    agreement = verifying.judge(advice.verdict, ratios)
    return {"source": "measured", **asdict(verifying.find_gain(ratios)), "agreement": agreement}


def _state_verification(found: Profile, engine: str, result: dict[str, Any]) -> str:
    outcome = {
        "agrees": "That agrees with the advice.",
        "disagrees": "That disagrees with the advice. Trust the measurement.",
        "inconclusive": "That is inconclusive; more --pairs would narrow it.",
    }
    return (
        f"\nVerified: {engine} saves {result['estimate']:.1%} of the run time under "
        f"{found.engine_in_effect} (measured; 95% interval {result['low']:.1%} to "
        f"{result['high']:.1%}, {result['pairs']} pairs). {outcome[result['agreement']]}"
    )


def advise(arguments: Namespace) -> int:
    found = load_profile(arguments.results)
    model = load_model(arguments.model or SHIPPED)
    if arguments.verify and found.source != "probe":
        raise UnsupportedError(f"--verify needs the probe's engines, and {found.why_no_probe}")
    if arguments.verify and arguments.pairs < count_least_pairs(1):
        raise InputError(f"--pairs: a 95% interval needs at least {count_least_pairs(1)}")
    advice = advising.advise(found, model, _replay(found, arguments.results))
    to_terminal = str(arguments.json) != "-"
    if to_terminal:
        script = _find_probe_script(found) if advice.verdict == advising.SWITCH else ""
        lines = [*summary.describe(found), "", *advising.explain(found, model, advice, script)]
        print(printable("\n".join(lines)), flush=True)
    document = {"format": 1, **asdict(advice), "partial": bool(found.why_partial)}
    status = 0
    if arguments.verify:
        document["verification"] = result = _verify(found, advice, arguments)
        status = verifying.AGREEMENT_STATUS[result["agreement"]]
        if to_terminal:
            print(_state_verification(found, advice.engine, result))
    if not to_terminal:
        print(json.dumps(document))
    elif arguments.json:
        with naming(arguments.json):
            arguments.json.write_text(json.dumps(document) + "\n", encoding="utf-8")
    return status
