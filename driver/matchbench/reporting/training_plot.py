"""The measured gains that a model was trained on, over message size and search depth."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from matchbench.advising.gathering import Run
from matchbench.advising.workloads import load_workloads
from matchbench.reporting.gain_map import GainMap, Place, draw_gains


def _read_option(run: Run, flag: str) -> int:
    words = run.workload.split()
    return int(words[words.index(flag) + 1].partition(":")[0])


def draw_training_runs(runs: Sequence[Run], path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    grid, cloud = figure.subplots(1, 2)
    swept = load_workloads().grid
    gains: dict[Place, float] = {
        (_read_option(run, swept.size), _read_option(run, swept.depth)): 100 * run.gain
        for run in runs
        if run.program == swept.program
    }
    grid.set_title("Ping-pong")
    if gains:
        draw_gains(grid, GainMap("", "message size, bytes", "receives posted ahead", gains))

    x, y = ([max(run.features[name], 1) for run in runs] for name in ("size_mean", "depth_mean"))
    shades = [100 * run.gain for run in runs]
    dots = cloud.scatter(x, y, c=shades, edgecolors="grey", cmap="RdBu", vmin=-100, vmax=100)
    cloud.set(title="All training runs", xscale="log", yscale="log")
    cloud.set(xlabel="mean message size, bytes", ylabel="mean entries examined for a hit")
    figure.colorbar(dots, label="run time that auto saves over stock, % (measured)")
    figure.savefig(path, dpi=100)
