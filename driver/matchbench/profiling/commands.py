"""The profile, advise and train subcommands. Each returns the exit status."""

import importlib.util
import json
import os
import shlex
import shutil
from argparse import Namespace
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import Any

from tqdm import tqdm

from matchbench.advising import advice as advising
from matchbench.advising import estimates, gathering, verifying, workloads
from matchbench.advising.model import SHIPPED, load_model, save_model
from matchbench.analysis.intervals import count_least_pairs
from matchbench.errors import InputError, UnsupportedError, say
from matchbench.files import locked
from matchbench.profiling import recording, summary
from matchbench.profiling.folder import explain_emptiness, load_profile
from matchbench.profiling.instrument import (
    ENGINE_VARIABLE,
    check_engine,
    choose_instrument,
    find_stack,
)
from matchbench.profiling.model import Profile
from matchbench.reporting.verdicts import printable
from matchbench.running import building

ROWS_IN_TERMINAL = 5
COMMAND_NOT_FOUND = 127
INFINIBAND_PORTS = "class/infiniband/*/ports/*/state"


def _warn_of_infiniband() -> None:
    ports = Path(os.environ.get("SYSFS_PATH", "/sys")).glob(INFINIBAND_PORTS)
    if any("ACTIVE" in port.read_text() for port in ports):
        say(
            "warning: the probe selects pml ob1, which may not use this host's InfiniBand as your "
            "usual runs do; --pmpi leaves the transport alone"
        )


def profile(arguments: Namespace) -> int:
    words = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    if not words:
        raise InputError(
            "name the command, as in: matchbench profile --out DIR -- mpirun ./program"
        )
    if shutil.which(words[0]) is None:
        say(f"{words[0]}: command not found")
        return COMMAND_NOT_FOUND
    recording.refuse_used_folder(arguments.out)
    trace_bytes = arguments.trace_cap or (64 << 20 if arguments.trace else 0)
    needs_probe = bool(trace_bytes or arguments.engine)
    if needs_probe and arguments.pmpi:
        raise InputError("--trace and --engine need the probe, so they cannot go with --pmpi")
    stack = find_stack(words, arguments.mpicc)
    instrument = choose_instrument(words, stack, False if needs_probe else arguments.pmpi or None)
    if not instrument.why_no_probe:
        _warn_of_infiniband()
    if arguments.engine:
        check_engine(instrument, arguments.engine)
    engine = arguments.engine or os.environ.get(ENGINE_VARIABLE, "stock")
    found = recording.record(words, instrument, arguments.out, engine, trace_bytes)
    if found.processes:
        parts = [*summary.describe(found), *map(str, summary.list_tables(found, ROWS_IN_TERMINAL))]
        folder = shlex.quote(str(arguments.out))
        parts.append(f"Next: matchbench advise {folder}, or matchbench report {folder}")
        say(printable("\n".join(parts)))
    else:
        say(explain_emptiness(found))
    return found.status or 0


def _replay(found: Profile, folder: Path) -> dict[str, float]:
    if found.source != "probe" or not found.worst.trace:
        return {}
    # A profile may be read on another machine, and any MPI can build the simulator.
    stack = find_stack([], found.mpicc if Path(found.mpicc).exists() else None)
    return estimates.estimate_from_replay(found, folder, building.build_suite(stack) / "match_sim")


def _find_probe_script(found: Profile) -> str:
    """Empty where the profile's MPI is not on this machine, or the user has a probe loaded."""
    if "MATCHBENCH_PROBE_BUILT_FOR" in os.environ or not Path(found.mpicc).exists():
        return ""
    return str(building.build_probe(find_stack([], found.mpicc), "ob1"))


def _verify(found: Profile, advice: advising.Advice, arguments: Namespace) -> dict[str, Any]:
    instrument = choose_instrument(found.command, find_stack([], found.mpicc), pmpi=False)
    folder = arguments.results / "verify"
    with locked(folder, 0):
        pairs = verifying.measure_ratios(found, instrument, advice.engine, folder)
        ratios = list(tqdm(islice(pairs, arguments.pairs), total=arguments.pairs, disable=None))
    gain = verifying.find_gain(ratios)
    return {
        "source": "measured",
        **asdict(gain),
        "agreement": verifying.judge(advice.verdict, gain),
    }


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
        arguments.json.write_text(json.dumps(document) + "\n", encoding="utf-8")
    return status


def _gather(arguments: Namespace) -> None:
    stack = find_stack([], arguments.mpicc)
    launcher = shlex.split(arguments.launch or "") or [
        stack.mpirun,
        "-np",
        "2",
        "--bind-to",
        "none",
    ]
    instrument = choose_instrument(launcher, stack, pmpi=False)
    # Several workloads have more threads than most machines have CPUs.
    instrument = replace(instrument, env={"OMP_WAIT_POLICY": "passive"} | instrument.env)
    chosen = workloads.QUICK if arguments.quick else workloads.FULL
    programs = building.build_suite(stack)
    gathering.gather(chosen, launcher, programs, instrument, arguments.out, arguments.pairs)


def train(arguments: Namespace) -> int:
    if importlib.util.find_spec("sklearn") is None:
        raise UnsupportedError("training needs scikit-learn: pip install 'matchbench[train]'")
    # These take a while to import, and only training needs them.
    from matchbench.advising import gain_map, training

    with locked(arguments.out, 0):
        if arguments.runs is None:
            _gather(arguments)
        runs = gathering.read_runs(arguments.runs or arguments.out / gathering.RUNS)
        model, accuracy = training.train(runs)
        save_model(arguments.out / "model.json", model)
        gain_map.draw_gain_map(runs, arguments.out / "gain.png")
    print(f"{accuracy}\nplot: {arguments.out / 'gain.png'}")
    print(f"use it: matchbench advise DIR --model {shlex.quote(str(arguments.out / 'model.json'))}")
    return 0
