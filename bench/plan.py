#!/usr/bin/env python3
"""Times `gpuenv plan` beside micromamba's dry run, whose index is already cached."""

from __future__ import annotations

from measure import GPUENV, median_cost

REQUESTS = ["tensorflow==2.4", "torch==2.8 --with nvcc", "jax", "tensorflow==2.19 jax"]


def main() -> None:
    peer = "micromamba create -qy --dry-run -n none -c conda-forge cudatoolkit=11.0 cudnn=8.0"
    commands = {f"gpuenv plan {r}": [GPUENV, "plan", "--no-lock", *r.split()] for r in REQUESTS}
    commands["micromamba's dry run of TensorFlow 2.4's libraries"] = peer.split()
    print("| Command | Median | Peak memory |\n|---|---|---|")
    for name, command in commands.items():
        cost = median_cost(command, 50 if command[0] == GPUENV else 10)
        print(f"| {name} | {cost.seconds * 1000:.0f} ms | {cost.peak_mb:.0f} MB |")


if __name__ == "__main__":
    main()
