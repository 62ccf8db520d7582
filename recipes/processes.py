"""The time and peak memory of a Python process of its own."""

import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]


def timed(*arguments: object, python: str = sys.executable) -> tuple[dict[str, float], str]:
    """Its figures, start-up included, and what it printed."""
    start = time.perf_counter()
    with subprocess.Popen([python, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments[0]} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"seconds": round(time.perf_counter() - start, 1), "peak_memory_gb": round(peak / 1e9, 3)}, printed
