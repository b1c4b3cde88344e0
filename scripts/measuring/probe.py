"""What the probe costs, against the library without it."""

import re
import tempfile
from pathlib import Path

from measuring.launching import (
    PROBED,
    UNPATCHED,
    Arm,
    MeasurementError,
    Stack,
    print_table,
    ratio,
    run,
    typical,
)
from measuring.turning import take_turns

LEVELS = ["off", "depth", "time"]
WORK = {
    "8-byte latency": ("tagmatch_latency -m 8:8 -i 2000 --trials 32", "latency_us"),
    "Halo, 27-point 4x4x4": ("halo_lowcost --threads 4x4x4 --trials 32", "exchange_time_us"),
}
SELF_MESSAGES = 20000


def measure_cost(launches: int) -> None:
    rows = []
    for name, (command, metric) in WORK.items():
        arms = {arm: Arm(UNPATCHED, command) for arm in ("unpatched", "again")}
        arms |= {
            level: Arm(PROBED, f"{command} --engine stock --probe {level}") for level in LEVELS
        }
        times = take_turns(arms, metric, launches)
        costs = [ratio(times[arm], times["unpatched"]) for arm in ("again", *LEVELS)]
        rows.append([name, typical(times["unpatched"]), *costs])
    print_table(["Work", "Unpatched, us", "Again", *(f"`{level}`" for level in LEVELS)], rows)


def count_for_each_message(
    stack: Stack, program: Path, engine: str, level: str, *settings: str
) -> float:
    words = [*stack.launcher.split(), "-np", "1", "env", *settings]
    words += [f"OMPI_MCA_pml_ob1_match_engine={engine}", f"OMPI_MCA_pml_ob1_match_probe={level}"]
    words += ["valgrind", "--tool=callgrind", "--toggle-collect=exchange"]
    words += ["--callgrind-out-file=/dev/null", str(program), str(SELF_MESSAGES)]
    total = re.search(r"Collected : (\d+)", run(stack, words))
    if total is None:
        raise MeasurementError("callgrind printed no count")
    return int(total[1]) / SELF_MESSAGES


def count_instructions(_launches: int) -> None:
    """Counts repeat exactly, so one launch is enough."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "self_messages"
        source = Path(__file__).with_name("self_messages.c")
        run(UNPATCHED, ["mpicc.openmpi", "-O2", "-o", str(program), str(source)])
        unpatched = count_for_each_message(UNPATCHED, program, "stock", "off")
        rows = [["unpatched", f"{unpatched:.0f}", ""]]
        for engine, level in [*(("stock", level) for level in LEVELS), ("auto", "off")]:
            count = count_for_each_message(PROBED, program, engine, level)
            rows.append([f"`{engine}`, `{level}`", f"{count:.0f}", f"{count / unpatched:.3f}"])
        profiled = f"OMPI_MCA_pml_ob1_match_profile={folder}"
        traced = "OMPI_MCA_pml_ob1_match_trace_bytes=1000000"
        for name, settings in [("profile", [profiled]), ("profile --trace", [profiled, traced])]:
            count = count_for_each_message(PROBED, program, "stock", "off", *settings)
            rows.append([f"`{name}`", f"{count:.0f}", f"{count / unpatched:.3f}"])
    print_table(["Library", "Instructions for each message", "Over unpatched"], rows)
