"""Names the one-sided curves, so that OpenSHMEM and MPI RMA can share a figure."""

from matchbench.reading.model import Params, Point

RMA = "MPI RMA"
INTERFACES = {"shmem": ("OpenSHMEM", "context"), "rma": (RMA, "window")}
KERNELS = {"latency": "latency", "bw": "bandwidth", "msgrate": "message rate"}
# How an interface is used. The two have different words for it, so it belongs in a curve's name.
USAGE = ("sync", "contexts", "nonblocking")


def name_kernel(point: Point) -> str:
    """What twin programs have in common, or nothing for a program that has no twin."""
    prefix, _, kernel = point.benchmark.partition("_")
    return f"one-sided {KERNELS[kernel]}" if prefix in INTERFACES and kernel in KERNELS else ""


def identify_twin(point: Point) -> Params:
    params = point.params
    name, context = INTERFACES[point.benchmark.partition("_")[0]]
    words = [name, params.get("sync")]
    if contexts := params.get("contexts"):
        words.append(f"shared {context}" if contexts == "shared" else f"{contexts} {context}s")
    words += [params.get("nonblocking") and "non-blocking", point.threading_limit]
    rest = {name: value for name, value in params.items() if name not in USAGE}
    interface = ", ".join(str(word) for word in words if word)
    return {"benchmark": name_kernel(point), "interface": interface} | rest
