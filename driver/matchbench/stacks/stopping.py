"""Turns Ctrl-C and its kin into an exception that cannot get lost."""

import signal
from types import FrameType

from matchbench.errors import DriverError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_received: list[int] = []


class StoppedError(DriverError):
    def __init__(self, number: int) -> None:
        super().__init__("stopped early; the same command resumes without repeating a launch")
        self.status = 128 + number


def _stop(number: int, _frame: FrameType | None) -> None:
    if not _received:  # a second signal must not cut the clean-up short
        _received.append(number)
        raise StoppedError(number)


def stop_on_signals() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, _stop)


def raise_if_stopped() -> None:
    """For every loop that waits.

    Python drops an exception that is raised inside a fork hook or a destructor. A signal that comes
    during a fork is handled in just such a hook, so the handler's own exception is not enough.
    """
    if _received:
        raise StoppedError(_received[0])
