"""The training runs: our own programs, on both sides of the point where matching matters."""

from itertools import product

PING_PONG = "tagmatch_latency"
PING_PONG_DEPTHS = [0, 16, 64, 200, 1024]
# Each size has iterations for a like run time.
PING_PONG_SIZES = {8: 100_000, 1024: 50_000, 8192: 20_000, 262_144: 2_000}
APPLICATION_PREFIX = "mini_"
ONCE = "--trials 1 --warmup 0"


def _ping_pong(size: int, depth: int) -> str:
    iterations = PING_PONG_SIZES[size] * 200 // max(depth, 200)
    return f"{PING_PONG} -m {size}:{size} --depth {depth} --prepost -i {iterations} {ONCE}"


def _order(order: str, messages: int) -> str:
    trials = 200_000 // messages // (1 if order == "burst" else 1 + messages // 256)
    return f"tagmatch_order --order {order} --messages {messages} --trials {trials}"


FULL = [
    *(_ping_pong(size, depth) for size, depth in product(PING_PONG_SIZES, PING_PONG_DEPTHS)),
    *(
        f"tagmatch_bw -m {size}:{size} --depth {depth} -i {iterations} {ONCE}"
        for (size, iterations), depth in product([(8, 2000), ("64K", 200)], [0, 128, 1024])
    ),
    *(_order(*case) for case in product(["burst", "shuffle", "reverse"], [16, 512, 4096])),
    *(
        f"halo_lowcost --threads {shape} --order {order} --trials {trials}"
        for (shape, trials), order in product(
            [("2x2x2", 150), ("4x4x4", 30), ("8x8x4", 8)], ["race", "ideal", "shuffle"]
        )
    ),
    *(
        f"msgrate -c 0 -m {messages} -i {400_000 // messages} {ONCE} --pattern all-start"
        for messages in (16, 1024)
    ),
    *(
        f"partitioned --mode multi --threads 4 --partitions {n} --size 1M "
        "--compute-ms 0 --trials 100"
        for n in (4, 1024)
    ),
    *(f"mini_cg --threads {threads} --exchange multi {ONCE}" for threads in (1, 16)),
    *(f"mini_fe --threads {threads} --exchange multi {ONCE}" for threads in (1, 16)),
    *(
        f"mini_moc --grid 8x12x12 --threads {threads} --exchange multi {ONCE}"
        for threads in (1, 64)
    ),
    *(
        f"mini_cholesky --matrix {order} --tile {tile} {ONCE}"
        for order, tile in [(2048, 128), (2048, 32), (1024, 16), (1024, 8), (512, 4), (400, 2)]
    ),
    *(
        f"mini_particles --threads {threads} --batch {batch} {ONCE}"
        for threads, batch in [(1, 256), (1, 8), (16, 8)]
    ),
]

QUICK = [
    f"{PING_PONG} -m 8:8 --depth 0 --prepost -i 2000 {ONCE}",
    f"{PING_PONG} -m 8:8 --depth 8192 --prepost -i 2000 {ONCE}",
    "tagmatch_order --order burst --messages 8192 --trials 1",
    "tagmatch_order --order reverse --messages 8192 --trials 1",
]
