"""A gain over a grid of two params, as the hints paper plots it."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from matchbench.units import format_size

DARK = 60  # percent, beyond which a cell needs white digits
Place = tuple[float, float]


@dataclass(frozen=True)
class GainMap:
    title: str
    x_label: str
    y_label: str
    gains: dict[Place, float]  # in percent
    gain_label: str = ""
    caption: str = ""
    undecided: frozenset[Place] = frozenset()  # these are written in brackets
    file_stem: str = ""


def _spell_ticks(values: list[float], label: str) -> list[str]:
    return [format_size(int(v)) if label.endswith("bytes") else f"{v:,g}" for v in values]


def draw_gains(axes: Axes, chart: GainMap) -> AxesImage:
    xs, ys = (sorted({place[axis] for place in chart.gains}) for axis in (0, 1))
    cells = [[chart.gains.get((x, y), np.nan) for x in xs] for y in ys]
    image = axes.imshow(cells, origin="lower", aspect="auto", cmap="RdBu", vmin=-100, vmax=100)
    for (x, y), gain in chart.gains.items():
        text = f"({round(gain)}%)" if (x, y) in chart.undecided else f"{round(gain)}%"
        colour = "white" if abs(gain) > DARK else "black"
        axes.text(xs.index(x), ys.index(y), text, ha="center", va="center", color=colour)
    axes.set_xticks(range(len(xs)), _spell_ticks(xs, chart.x_label))
    axes.set_yticks(range(len(ys)), _spell_ticks(ys, chart.y_label))
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    return image
