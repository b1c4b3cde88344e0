"""The folders of release 0.1.0, which have one fingerprint in place of a definition."""

import hashlib
from pathlib import Path
from typing import Any

from matchbench.running.arms import Arm
from matchbench.running.outcomes import Record, find_figure, read_success
from matchbench.running.study import Study
from matchbench.running.study_file import Command
from matchbench.stacks.shell import ask
from matchbench.stacks.stack import USUAL_WRAPPER

VARIANT_KEYS = "name mpicc mpirun modules setup probe probe_level env launcher_args options"
RECORDED_VARIABLES = ("OMP_", "OMPI_MCA_", "UCX_", "MPIR_CVAR_", "SHMEM_", "SMA_")
# Options that came later, at the values that leave a point what it was.
LATER_DEFAULTS = {"--any-source=off", "--exchange=messages", "--arrivals=late"}
LATER_DEFAULTS |= {"--consume-ms=0", "--consume=whole", "--verify=off"}
LATER_DEFAULTS |= {"--together=off", "--iterations=0", "--send-after-join=off", "--queues=threads"}
PROBE_LOCATION = "OMPI_MCA_mca_base_component_path"


def _identify_stack(arm: Arm) -> str:
    stack = arm.stack
    banner = ask([stack.mpirun, "--version"], stack.env) if stack.mpirun else ""
    number = next((word for word in banner.split() if word[0].isdigit()), "")
    return "\n".join([stack.mpicc, number, stack.flags])


def _drop_later(words: list[str]) -> list[str]:
    return [word for word in words if word not in LATER_DEFAULTS]


def _describe_arm(arm: Arm) -> list[object]:
    variant = {key: getattr(arm.variant, key) for key in VARIANT_KEYS.split()}
    variant["mpicc"] = variant["mpicc"] or USUAL_WRAPPER
    # A point that stood for a program which no variant had was given 2 ranks.
    points = [(p.benchmark, _drop_later(p.words), p.ranks if p.words else 2) for p in arm.points]
    return [variant, _identify_stack(arm), points]


def take_fingerprint(study: Study, arms: list[Arm]) -> str:
    """Exactly as that release took it."""
    parts = [study.seed, arms[0].launcher.how, [_describe_arm(arm) for arm in arms]]
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def _compare_figure(command: Command, case: Record, log: Path) -> str:
    stored = case["metrics"].get("figure_of_merit")
    if bool(stored) != bool(command.figure):
        return "'figure'"
    if stored and (stored["better"], stored["unit"]) != (command.better, command.unit):
        return "'better' or 'unit'"
    if stored and log.exists():
        value, _ = find_figure(command, log) or (None, 0)
        return "" if value == stored["median"] else "'figure'"
    return ""


def find_changed_command(arm: Arm, results: Path) -> str:
    """Its fingerprint left out how a command's figure is read, but its records show the outcome."""
    for place, point in enumerate(arm.points):
        if point.command is None:
            continue
        for path in results.glob(f"{place:04d}-*.jsonl"):
            log = results.parent / "logs" / results.name / f"{path.stem}.log"
            found = read_success(path)
            if found and (change := _compare_figure(point.command, found[1], log)):
                return f"{change} of command '{point.benchmark}' changed"
    return ""


def select_comparable_variables(environment: dict[str, Any]) -> dict[str, str]:
    """Its fingerprint left out the shell's tuning variables, but its records have these."""
    return {
        name: value
        for name, value in environment.get("variables", {}).items()
        if name.startswith(RECORDED_VARIABLES) and name != PROBE_LOCATION
    }


def was_unprimed_on_a_card(environment: dict[str, Any]) -> bool:
    offload = environment.get("offload", {})
    has_card = any(offload.get(name) for name in ("capable", "activated", "matched"))
    return has_card and "revision" not in offload
