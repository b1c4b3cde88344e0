"""How fast the driver reads results."""

import json
import tempfile
from pathlib import Path

import numpy as np

from measuring.common import print_table, time_matchbench

POINTS = 100


def write_study(folder: Path, launches: int, trials: int) -> None:
    """Synthetic results, with one file for each launch of each point as the driver writes them."""
    random = np.random.default_rng(1)
    for variant in "ab":
        (folder / variant).mkdir(parents=True)
        for number in range(POINTS * launches):
            point, round_number = divmod(number, launches)
            samples = (1 + 0.001 * random.standard_normal(trials)).round(6).tolist()
            metric = {"unit": "us", "better": "lower", "source": "synthetic", "samples": samples}
            launch = {"study": "s", "variant": variant, "round": round_number}
            params = {"size": 2 ** (point % 20), "depth": point // 20}
            records = [
                {"record": "run", "schema": 1, "benchmark": "synthetic", "launch": launch},
                {"record": "case", "params": params, "status": "ok", "metrics": {"t": metric}},
                {"record": "end", "status": "ok"},
            ]
            text = "".join(json.dumps(record) + "\n" for record in records)
            (folder / variant / f"{number}.jsonl").write_text(text)


def measure() -> None:
    """Times compare and report on synthetic results."""
    rows = []
    for launches in (25, 50, 100):
        with tempfile.TemporaryDirectory() as name:
            write_study(Path(name), launches, trials=100)
            times = [time_matchbench(command, name) for command in ("compare", "report")]
            rows.append([f"{2 * POINTS * launches * 100:,}", f"{2 * POINTS * launches:,}", *times])
    print_table(["Samples", "Files", "`compare`, s", "`report`, s"], rows)
