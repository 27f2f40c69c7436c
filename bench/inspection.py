#!/usr/bin/env python3
"""Times `gpuenv inspect` on wheels, beside `unzip -t`, and on Python environments.

This file is not named for the command, because it would hide Python's own module of that name.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from measure import GPUENV, median_cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+", metavar="WHEEL_OR_ENVIRONMENT")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    print("| Input | inspect | On one core | Peak memory | unzip -t |\n|---|---|---|---|---|")
    for path in arguments.paths:
        command = [GPUENV, "inspect", "--json", str(path)]
        runs = arguments.runs * (1 if path.is_file() else 5)
        ours = median_cost(command, runs)
        alone = median_cost(["taskset", "-c", "0", *command], runs)
        name, peer = path.name, "-"
        if path.is_file():
            name = f"{' '.join(path.name.split('-')[:2])}, {path.stat().st_size / 1e6:.0f} MB"
            peer = f"{median_cost(['unzip', '-tq', str(path)], runs).seconds:.2f} s"
        times = f"{ours.seconds:.2f} s | {alone.seconds:.2f} s"
        print(f"| {name} | {times} | {ours.peak_mb:.0f} MB | {peer} |", flush=True)


if __name__ == "__main__":
    main()
