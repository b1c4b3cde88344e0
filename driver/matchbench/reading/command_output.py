"""What an outside command printed: its figure, its answer, and its text without the numbers."""

import hashlib
import math
import re
from collections import Counter, deque
from collections.abc import Iterable

# The keys in a case's `observed`.
ANSWER, OUTPUT_LINES = "answer", "output_lines"
NUMBER = r"0x[0-9a-f]+|[-+]?(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?"
# Fortran fills a field with stars where the number does not fit.
NOT_FINITE = r"[-+]?\b(?:nan|inf|infinity)\b|\*{4,}"
FINITE_VALUE = re.compile(NUMBER, re.IGNORECASE)
ANY_VALUE = re.compile(f"{NOT_FINITE}|{NUMBER}", re.IGNORECASE)
# A run that passes midnight must not differ for that.
DATE_WORD = re.compile(
    r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|AM|PM)\b"
)
MOST_LINES_KEPT, LONGEST_LINE_KEPT = 2000, 160


def parse_number(text: str) -> float | None:
    """None for text that is none. Fortran writes 1.5D+03."""
    try:
        return float(text.lower().replace("d", "e"))
    except ValueError:
        return None


def _blank_out(line: str, values: re.Pattern[str]) -> str:
    """Wider numbers leave less space around them, so space next to a number does not count."""
    return re.sub(r" ?# ?", " # ", " ".join(values.sub("#", line).split())).strip()


def find_last_match(pattern: str, output: str) -> re.Match[str] | None:
    """The last, because programs print progress first."""
    return next(iter(deque(re.finditer(pattern, output, re.MULTILINE), maxlen=1)), None)


def find_non_finite(match: re.Match[str]) -> str:
    """The line in which that figure ends up as nan or infinite, or nothing.

    A pattern such as `time: ([0-9.]+)` passes over `time: nan`, so its last match may be a stale
    one. The last line that is like the matched one holds the true last figure.
    """
    if match[1] is None:
        return ""
    output, start = match.string, match.string.rfind("\n", 0, match.start(1)) + 1
    matched, *later = output[start:].split("\n")
    number = parse_number(match[1])
    if number is not None and not math.isfinite(number):
        return matched.strip()
    shape = _blank_out(matched, ANY_VALUE)
    last = next((line for line in reversed(later) if _blank_out(line, ANY_VALUE) == shape), "")
    place = sum(value.end() <= match.start(1) - start for value in ANY_VALUE.finditer(matched))
    values = ANY_VALUE.findall(last)[place : place + 1]
    return last.strip() if values and not FINITE_VALUE.fullmatch(values[0]) else ""


def _shorten(line: str) -> str:
    if len(line) <= LONGEST_LINE_KEPT:
        return line
    digest = hashlib.sha256(line.encode(errors="replace")).hexdigest()
    return f"{line[:LONGEST_LINE_KEPT]}... ({digest[:8]})"


def count_line_shapes(output: str, variant_words: Iterable[str]) -> dict[str, int]:
    """Each distinct line with # for its numbers, and for the words that differ between variants."""
    for word in sorted(variant_words, key=len, reverse=True):
        output = re.sub(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", "#", output)
    counts: Counter[str] = Counter()
    for line, count in Counter(DATE_WORD.sub("#", output).split("\n")).items():
        counts[_blank_out(line, FINITE_VALUE)] += count
    shapes = sorted(counts.keys() - {""})
    kept = {_shorten(shape): counts[shape] for shape in shapes[:MOST_LINES_KEPT]}
    rest = shapes[MOST_LINES_KEPT:]
    return kept | ({_shorten(" / ".join(rest)): sum(map(counts.__getitem__, rest))} if rest else {})
