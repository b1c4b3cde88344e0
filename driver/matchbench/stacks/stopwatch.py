"""Times a wait without the time for which the driver was suspended, by Ctrl-Z or a scheduler."""

import time

# Every loop that waits reads its stopwatch ten times a second or more.
LONGEST_GAP_SECONDS = 2


class SuspendedError(Exception):
    """What was measured meanwhile has to be measured again."""


class Stopwatch:
    def __init__(self) -> None:
        self._last, self._seconds = time.monotonic(), 0.0
        self.was_suspended = False

    def read(self) -> float:
        before, self._last = self._last, time.monotonic()
        if self._last - before > LONGEST_GAP_SECONDS:
            self.was_suspended = True
        else:
            self._seconds += self._last - before
        return self._seconds
