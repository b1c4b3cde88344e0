"""OpenSHMEM beside RMA, shared beside per-thread contexts, and the kernels beside bare loops."""

from itertools import product

from measuring.launching import (
    OPENSHMEM,
    UNPATCHED,
    Arm,
    Launch,
    interleave,
    medians,
    print_table,
    ratio,
    typical,
)

MODELS = {"shmem": OPENSHMEM, "rma": UNPATCHED}
METRICS = {"latency": "latency_us", "bw": "bandwidth_mb_s", "msgrate": "message_rate"}
SIZES = {"latency": [8, 1 << 20], "bw": [8, 1 << 16], "msgrate": [8]}
OPS = ["put", "get"]


def launch_all(kernels: dict[str, str], launches: int) -> dict[str, list[Launch]]:
    arms = {
        f"{model}_{kernel}": Arm(
            stack,
            f"{model}_{kernel} --size {','.join(map(str, SIZES[kernel]))} {options}",
            "-np 2 --bind-to none",
        )
        for model, stack in MODELS.items()
        for kernel, options in kernels.items()
    }
    return interleave(arms, launches)


def compare_models(launches: int) -> None:
    both = "--op put,get"
    kernels = {"latency": both, "bw": both, "msgrate": f"{both} --pattern halo -i 16"}
    results = launch_all(kernels, launches)
    rows = []
    for kernel, metric in METRICS.items():
        for size, op in product(SIZES[kernel], OPS):
            shmem, rma = (
                medians(results[f"{m}_{kernel}"], metric, size=size, op=op) for m in MODELS
            )
            rows.append([metric, op, f"{size:,}", typical(shmem), typical(rma), ratio(shmem, rma)])
    print_table(["Metric", "Op", "Bytes", "OpenSHMEM", "RMA", "OpenSHMEM ÷ RMA"], rows)


def compare_contexts(launches: int) -> None:
    sweep = "--threads 2,8 --contexts shared,per-thread"
    kernels = {
        "latency": f"{sweep} --iterations 100",
        "msgrate": f"{sweep} --pattern single-direction -i 8 -m 8192",
    }
    results = launch_all(kernels, launches)
    rows = []
    for model, kernel, threads in product(MODELS, kernels, [2, 8]):
        size = SIZES[kernel][-1]
        shared, own = (
            medians(
                results[f"{model}_{kernel}"],
                METRICS[kernel],
                size=size,
                threads=threads,
                contexts=c,
            )
            for c in ("shared", "per-thread")
        )
        row = [f"`{model}_{kernel}`", f"{size:,}", threads, typical(shared), typical(own)]
        rows.append([*row, ratio(own, shared)])
    print_table(
        ["Program", "Bytes", "Threads", "Shared", "Per thread", "Per thread ÷ shared"], rows
    )


def measure_harness_cost(launches: int) -> None:
    options = "--op put,get --bare --trials 15"
    results = launch_all({"latency": options, "bw": f"{options} --iterations 20"}, launches)
    rows = []
    for model, kernel in product(MODELS, ["latency", "bw"]):
        for size in SIZES[kernel]:
            cells = [
                ratio(
                    medians(results[f"{model}_{kernel}"], METRICS[kernel], size=size, op=op),
                    medians(
                        results[f"{model}_{kernel}"], f"bare_{METRICS[kernel]}", size=size, op=op
                    ),
                )
                for op in OPS
            ]
            rows.append([f"`{model}_{kernel}`", f"{size:,}", *cells])
    print_table(["Program", "Bytes", "Put ÷ bare loop", "Get ÷ bare loop"], rows)
