"""The measured gain over message size and search depth, as the hints paper plots it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from matchbench.advising.gathering import Run
from matchbench.advising.workloads import load_workloads
from matchbench.units import format_size


def _read_option(run: Run, flag: str) -> int:
    words = run.workload.split()
    return int(words[words.index(flag) + 1].partition(":")[0])


def draw_gain_map(runs: Sequence[Run], path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    grid, cloud = figure.subplots(1, 2)
    swept = load_workloads().grid
    gains = {
        (_read_option(run, swept.size), _read_option(run, swept.depth)): 100 * run.gain
        for run in runs
        if run.program == swept.program
    }
    sizes, depths = (sorted({key[axis] for key in gains}) for axis in (0, 1))
    if gains:
        cells = [[gains.get((size, depth), np.nan) for size in sizes] for depth in depths]
        grid.imshow(cells, origin="lower", aspect="auto", cmap="RdBu", vmin=-100, vmax=100)
    for (size, depth), gain in gains.items():
        colour = "white" if abs(gain) > 60 else "black"
        grid.text(sizes.index(size), depths.index(depth), f"{gain:.0f}%", ha="center", color=colour)
    grid.set_xticks(range(len(sizes)), map(format_size, sizes))
    grid.set_yticks(range(len(depths)), map(str, depths))
    grid.set(title="Ping-pong", xlabel="message size", ylabel="receives posted ahead")

    x, y = ([max(run.features[name], 1) for run in runs] for name in ("size_mean", "depth_mean"))
    shades = [100 * run.gain for run in runs]
    dots = cloud.scatter(x, y, c=shades, edgecolors="grey", cmap="RdBu", vmin=-100, vmax=100)
    cloud.set(title="All training runs", xscale="log", yscale="log")
    cloud.set(xlabel="mean message size, bytes", ylabel="mean entries examined for a hit")
    figure.colorbar(dots, label="run time that auto saves over stock, % (measured)")
    figure.savefig(path, dpi=100)
