"""What the records of release 0.1.0 left unsaid. Later records say it themselves, so these tables
never grow."""

import functools
from collections import defaultdict
from typing import Any

from matchbench.reading.descriptor import Descriptor, Params

PLAIN: Params = {
    "depth": 0,
    "collisions": 0,
    "filler_size": 8,
    "wildcard": "none",
    "window": 64,
    "buffers": "single",
    "comm": "shared",
    "order": "race",
}
TREATMENTS = ["engine", "engine_requested", "bins", "hints", "exchange", "validation", "tail"]
AXES = ["depth", "collisions", "messages", "size", "noise", "ranks"]
TITLES = {"depth": "depth, receives", "collisions": "collisions, %"}
TITLES |= {"noise": "noise, % of compute time"}
ALONGSIDE = ["engine", "mode", "exchange", "aggregate", "collisions", "order"]
ALSO_PLOTTED = ["early_bird_fraction"]
TIMES_OF_THE_PROBE = ["search_time_us"]
INTERFACES = {"shmem": ("OpenSHMEM", "context"), "rma": ("MPI RMA", "window")}
KERNELS = {"latency": "latency", "bw": "bandwidth", "msgrate": "message rate"}
ONE_SIDED_SUBJECTS = ["op", "pattern", "size", "threads"]
ONE_SIDED_USAGE = ["sync", "contexts", "nonblocking"]
# That release told of a crash after the last record only in these words: the first on standard
# error, and the second before a warning.
SHUTDOWN_CRASH = "crashed in its own shut-down"
SHUTDOWN_WARNING = "the measurement finished, but its shut-down did not: "


def _name_one_sided_family(benchmark: str) -> str:
    prefix, _, kernel = benchmark.partition("_")
    return f"one-sided {KERNELS[kernel]}" if prefix in INTERFACES and kernel in KERNELS else ""


@functools.cache
def infer_descriptor(benchmark: str) -> Descriptor:
    is_halo = benchmark.startswith("halo_")
    one_sided = _name_one_sided_family(benchmark)
    params: dict[str, dict[str, Any]] = defaultdict(dict)

    def declare(names: list[str], **traits: object) -> None:
        for name in names:
            params[name] |= traits

    for name, title in TITLES.items():
        declare([name], title=title)
    declare(["threads"], axis=is_halo or bool(one_sided) or benchmark.startswith("mini_"))
    declare(AXES, axis=True)
    declare(ALONGSIDE, alongside=True)
    declare(TREATMENTS, role="treatment")
    for name, value in PLAIN.items():
        declare([name], plain=value)
    if is_halo:
        declare(["threads"], title="decomposition", order_by="messages")
        declare(["stencil"], apart_on="threads")
    if one_sided:
        declare(ONE_SIDED_SUBJECTS, apart_on="*")
        declare(ONE_SIDED_USAGE, in_curve_name=True)
    return Descriptor.model_validate(
        {
            "family": "halo" if is_halo else one_sided,
            "baseline": bool(one_sided) and benchmark.startswith("rma_"),
            "params": params,
        }
    )


def _name_curve(benchmark: str, params: Params) -> str:
    name, context = INTERFACES[benchmark.partition("_")[0]]
    words = [name]
    if params.get("sync"):
        words.append(str(params["sync"]))
    if contexts := params.get("contexts"):
        words.append(f"shared {context}" if contexts == "shared" else f"{contexts} {context}s")
    if params.get("nonblocking"):
        words.append("non-blocking")
    return ", ".join(words)


def complete_case(benchmark: str, record: dict[str, Any]) -> None:
    """Adds today's fields. What has the wrong type is left for the schema to refuse."""
    params, metrics = record.get("params"), record.get("metrics")
    if isinstance(params, dict) and _name_one_sided_family(benchmark):
        record["curve"] = _name_curve(benchmark, params)
    for name, metric in metrics.items() if isinstance(metrics, dict) else []:
        if not isinstance(metric, dict):
            continue
        # A ratio to the ideal repeats the count that it came from.
        gated = metric.get("main") is not False and metric.get("unit") != "ratio"
        metric.setdefault("gated", gated)
        metric.setdefault("plotted", gated or name in ALSO_PLOTTED)
        if metric.get("unit") == "items":
            metric.setdefault("needs_probe", "depth")
        elif name in TIMES_OF_THE_PROBE:
            metric.setdefault("needs_probe", "time")
        if name == "items_searched" and benchmark.startswith("halo_"):
            metric.setdefault("ideal_fact", "messages")


def find_shutdown_trouble(warnings: list[str]) -> str:
    found = (text for text in warnings if text.startswith(SHUTDOWN_WARNING))
    return next(found, "").removeprefix(SHUTDOWN_WARNING)
