"""How long a run, and each of its points, may still take."""

import math
import time

from matchbench.units import format_duration

SHARE_OF_ONE_POINT = 0.5
OVERRUN = 0.1  # by which the point in progress may pass the budget's end
LEAST_SECONDS = 5  # for a point, so that even a tiny budget gets something done


class Budget:
    def __init__(self, seconds: float | None) -> None:
        self.seconds, self._started = seconds or math.inf, time.monotonic()

    @property
    def spent(self) -> float:
        return time.monotonic() - self._started

    @property
    def share(self) -> float:
        """The most for one round of one point, under all variants together."""
        return max(SHARE_OF_ONE_POINT * self.seconds, LEAST_SECONDS)

    def allow_point(self) -> float:
        """Its share, or less near the end."""
        overrun = max(OVERRUN * self.seconds, LEAST_SECONDS)
        return min(self.share, max(self.seconds - self.spent, 0) + overrun)

    def describe_cut(self, label: str, variant: str) -> str:
        return (
            f"{label}, which was cut short under '{variant}' after {format_duration(self.share)}: "
            f"one round of a point may take {SHARE_OF_ONE_POINT:.0%} of the budget, so give a "
            "larger --budget"
        )
