"""What the records say of a network card: for each launch, and for each point's timed matches."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matchbench.files import read_data_lines
from matchbench.reading.launches import Case, Launch, Point

EVIDENCE = ["unknown", "requested", "capable", "activated", "matched"]


@dataclass(frozen=True)
class CardShare:
    """Of one point's timed matches, over all its launches."""

    value: float | None  # None where unknown
    remark: str

    @property
    def in_software(self) -> bool:
        return self.value is not None and self.value < 0.5


def _read_object(record: dict[str, Any], key: str) -> dict[str, Any]:
    value = record.get(key)
    return value if isinstance(value, dict) else {}


def read_variables(launch: Launch) -> dict[str, str]:
    return {name: str(v) for name, v in _read_object(launch.environment, "variables").items()}


def _read_offload(launch: Launch) -> dict[str, Any]:
    offload = _read_object(launch.environment, "offload")
    if "revision" in offload:
        return offload
    # Older records asked ucx_info -d, which shows no card, and misread a line of UCX's log.
    misread = offload.get("evidence") == "activated" and offload.get("matched") is None
    return offload | {"capable": None} | ({"evidence": "capable"} if misread else {})


@functools.cache
def _read_request_rules(kind: str) -> list[list[str]]:
    rows = (line.split() for line in read_data_lines("offload-requests.txt"))
    return [words for first, *words in rows if first == kind]


def _is_yes(value: str) -> bool:
    (in_any_case,) = _read_request_rules("yes_in_any_case")
    (exactly,) = _read_request_rules("yes_exactly")
    return value.lower() in in_any_case or value in exactly


def make_request() -> dict[str, str]:
    """The variables that ask for the card on every transport."""
    return {names[0]: "y" for names in _read_request_rules("transport")}


def asks_for_card(variables: Mapping[str, str]) -> bool:
    return any(
        _is_yes(next((variables[name] for name in names if name in variables), ""))
        for names in _read_request_rules("transport")
    )


def requests_offload(launch: Launch) -> bool:
    if "requested" in (offload := _read_offload(launch)):
        return bool(offload["requested"])
    return asks_for_card(read_variables(launch))  # all that an outside command leaves


def find_evidence(launches: Sequence[Launch]) -> str:
    """The weakest of any launch that looked for some."""
    levels = [_read_offload(launch).get("evidence") for launch in launches]
    return min(
        (level for level in levels if level in EVIDENCE), key=EVIDENCE.index, default="requested"
    )


def find_why_no_card(launch: Launch) -> str:
    """What proves that no card took part. Empty where nothing does, which proves nothing."""
    environment, offload = launch.environment, _read_offload(launch)
    pml, hosts = environment.get("pml"), environment.get("hosts")
    if offload.get("evidence") in ("activated", "matched"):
        return ""
    if pml and pml != "ucx":
        return f"the PML was {pml} and not ucx"
    if not pml and environment.get("mpi_library") and not environment.get("ucx_version"):
        return "the MPI did not use UCX"
    # With UCX_TLS, neighbours on one host can be made to talk through their card.
    on_one_host = isinstance(hosts, list) and len(set(map(str, hosts))) == 1
    if on_one_host and "UCX_TLS" not in read_variables(launch):
        return "the ranks were on one host, so no message crossed a card"
    if offload.get("capable") is False:
        return "UCX used no capable card"
    # The trial exchange joins each rank to only one other, so it speaks for a pair alone.
    if offload.get("activated") is False and isinstance(hosts, list) and len(hosts) == 2:
        return "UCX did not activate the card"
    return ""


def read_share(case: Case) -> float | None:
    share = _read_object(case.observed, "timed_matches").get("card_share")
    return float(share) if isinstance(share, int | float) and 0 <= share <= 1 else None


def _format_share(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    percent = 100 * share if share in (0, 1) else min(max(100 * share, 0.1), 99.9)
    return f"{round(percent, 1):g}%"


def find_card_share(point: Point) -> CardShare | None:
    """None where hardware matching was neither requested nor seen."""
    runs = point.good_runs
    shares = [share for _, case in runs if (share := read_share(case)) is not None]
    if not any(shares) and not any(requests_offload(launch) for launch, _ in runs):
        return None
    if len(shares) < len(runs):
        reasons = [find_why_no_card(launch) for launch, _ in runs]
        if all(reasons) and not any(shares):
            return CardShare(0, f"ran in software: {reasons[0]}")
        return CardShare(None, "the card's share of the matches is unknown")
    share = sum(shares) / len(shares)
    remark = f"the card made {_format_share(share)} of the timed matches"
    if _format_share(min(shares)) != _format_share(max(shares)):
        remark += f" ({_format_share(min(shares))} to {_format_share(max(shares))} by launch)"
    if CardShare(share, remark).in_software:
        remark = f"ran {'mostly ' if share else ''}in software: {remark}"
    return CardShare(share, remark)


def list_caveats(point: Point) -> list[str]:
    """The point's own, and who matched its messages."""
    card = find_card_share(point)
    return point.list_caveats() + ([card.remark] if card else [])
