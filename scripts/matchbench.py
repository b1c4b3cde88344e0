"""Starts the driver for job scripts of release 0.1.0, which put this folder on PYTHONPATH."""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parents[1] / "driver")
    os.execv(sys.executable, [sys.executable, "-P", "-m", "matchbench", *sys.argv[1:]])
