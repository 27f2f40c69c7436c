#!/usr/bin/env python3
"""Times `gpuenv inspect` on wheels, beside `unzip -t`, and on Python environments.

This file is not named for the command, because it would hide Python's own module of that name.
"""

from __future__ import annotations

import argparse
import os
import statistics
from pathlib import Path

from measure import GPUENV, run_with_memory


def measure(command: list[str]) -> tuple[float, float, float]:
    """The time, the processor time of all threads, and the peak memory."""
    before = os.times()
    cost = run_with_memory(command)
    after = os.times()
    used = after.children_user + after.children_system
    return cost.seconds, used - before.children_user - before.children_system, cost.peak_mb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+", metavar="WHEEL_OR_ENVIRONMENT")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    print("| Input | Tool | Time | Processor time | Memory |\n|---|---|---|---|---|")
    for path in arguments.paths:
        name, tools = path.name, {"gpuenv": [GPUENV, "inspect", "--json", str(path)]}
        if path.is_file():
            name = f"{' '.join(path.name.split('-')[:2])}, {path.stat().st_size / 1e6:.0f} MB"
            tools["unzip -t"] = ["unzip", "-tq", str(path)]
        turns = [[measure(command) for command in tools.values()] for _ in range(arguments.runs)]
        for tool, runs in zip(tools, zip(*turns, strict=True), strict=True):
            seconds, processor, memory = map(statistics.median, zip(*runs, strict=True))
            figures = f"{seconds:.2f} s | {processor:.2f} s | {memory:.0f} MB"
            print(f"| {name} | {tool} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
