"""The lines that a program printed, from a log in which a launcher has labelled or joined them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

DATE = r"[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d \d{4}"
STREAM = r"<std(?:out|err|diag)>:"
# Open MPI 4 and 5 with tags, timestamps or both, and Hydra's -l. They label each piece of output
# that they read, so a label can also stand in the middle of a line.
LABEL = re.compile(
    rf"(?:\[{DATE}\]|{DATE})?(?P<tag>(?:\[[^\[\]\s]{{1,200}}\]){{0,2}}{STREAM})|(?P<rank>\[\d+\] )",
    re.IGNORECASE,
)
# A CI system's clock, and the rank from srun --label, jsrun or Hydra. These begin whole lines.
CLOCK = r"\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:\.\d+)?Z?\]?(?=\s|$)"
PREFIX = re.compile(rf"\s*(?:{CLOCK})?\s*(?:\d+:(?=\s|$)|\[\d+\](?![ \[<])|\[\d+,\d+\](?![\[<]))?")
# A comment, a row, IMB's heading or "name: value".
LINE_START = re.compile(r"\s*(?:#(?!repetitions)|\d+\s+\d|[a-z][\w -]{0,30}:\s)", re.IGNORECASE)
# Where logs were joined and the first lacked its last newline, the second begins like this.
LOG_START = re.compile(r"(?<=[^\s#])(?=#\s*OSU\b|#-{9}|#\s*Number of |job size)", re.IGNORECASE)


@dataclass(frozen=True)
class Line:
    number: int
    text: str


def _continues(earlier: str, piece: str) -> bool:
    """Columns are padded, so a line that was written in parts has a space at each joint."""
    if earlier.strip().isdigit() and piece[:1].isdigit():
        return True  # the launcher's buffer ended inside a size
    return (earlier[-1:].isspace() or piece[:1].isspace()) and not LINE_START.match(piece)


def _remove_labels(raw: str) -> list[str]:
    texts, at, speaker = [""], 0, ""
    labels = list(LABEL.finditer(raw)) if "]" in raw or ">:" in raw else []
    if labels:
        texts[0] = raw[: labels[0].start()]
    for label, following in zip(labels, [*labels[1:], None], strict=False):
        at = label.end()
        if raw[at:].lstrip().startswith("{"):
            break  # a record, in which a label would be quoted text
        piece, name = raw[at : following and following.start()], label["tag"] or label["rank"]
        if name == speaker and _continues(texts[-1], piece):
            texts[-1] += piece
        else:
            texts.append(piece)
        at, speaker = at + len(piece), name
    return [*texts, raw[at:]]


def split_lines(text: str) -> Iterator[Line]:
    """Without blank ones, and stripped. Several can share the number of a line in the file."""
    for number, raw in enumerate(text.split("\n"), 1):
        if prefix := PREFIX.match(raw):
            raw = raw[prefix.end() :]
        for piece in [raw] if raw.startswith("{") else _remove_labels(raw):
            parts = [piece] if piece.lstrip().startswith("{") else LOG_START.split(piece)
            yield from (Line(number, part.strip()) for part in parts if part.strip())
