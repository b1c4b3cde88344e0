"""Copies its input to its output, and adds the lines that match a pattern to a file.

It runs as a process of its own, so that a job does not lose its output if the driver is killed.
"""

import os
import re
import select
import signal
import sys
from collections import Counter
from contextlib import suppress

BLOCK, LONGEST_LINE, MOST_OF_A_KIND = 1 << 16, 1000, 100


def _write_all(data: bytes) -> None:
    while data:
        try:
            data = data[os.write(1, data) :]
        except BlockingIOError:  # another writer has made the stream non-blocking
            select.select([], [1], [])


def relay(path: str, pattern: re.Pattern[bytes]) -> None:
    kinds: Counter[bytes] = Counter()
    unfinished = b""
    while True:
        block = os.read(0, BLOCK)
        _write_all(block)
        text, _, unfinished = (unfinished + (block or b"\n")).rpartition(b"\n")
        unfinished = unfinished[-LONGEST_LINE:]
        for found in pattern.finditer(text):
            kinds[found[0]] += 1
            if kinds[found[0]] <= MOST_OF_A_KIND:
                line = text[found.start() : found.start() + LONGEST_LINE].partition(b"\n")[0]
                with suppress(OSError), open(path, "ab") as file:  # noqa: PTH123
                    file.write(line + b"\n")
        if not block:
            return


if __name__ == "__main__":
    # It ends when the job does, whose last words matter most.
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    with suppress(OSError):  # then the job finds its stream closed, as it would have
        relay(sys.argv[1], re.compile(os.fsencode(sys.argv[2])))
