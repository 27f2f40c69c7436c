#!/usr/bin/env python3
"""Times `gpuenv plan` beside `gpuenv --version` and micromamba's dry run, whose index is cached.

bench/plan.py                 the requests below, and the slowest of seeded random ones
bench/plan.py --grow DIR      writes nine renamed copies of the catalog, for -DGPUENV_MORE_DATA=DIR
bench/plan.py --large BINARY  also times a gpuenv that was built with those
"""

from __future__ import annotations

import argparse
import json
import random
import re
import statistics
import subprocess
import time
from pathlib import Path

from measure import GPUENV, median_cost

REPOSITORY = Path(__file__).resolve().parent.parent
MACHINE = ["--driver", "535.183.01", "--gpu", "A100"]
REQUESTS = [
    "tensorflow==2.4",
    "torch",
    "jax",
    "vllm",
    "tensorflow==2.19 jax",
    "torch jax tensorflow==2.4 cupy onnxruntime-gpu",
]


def grow(folder: Path) -> None:
    folder.mkdir(parents=True)
    texts = [path.read_text() for path in (REPOSITORY / "compat").glob("*.json")]
    texts = [text for text in texts if json.loads(text)["kind"] in ("framework", "package")]
    names = "|".join({json.loads(text)["name"] for text in texts})
    for copy in range(9):
        for number, text in enumerate(texts):
            renamed = json.loads(re.sub(f'"({names})"', rf'"\1-copy{copy}"', text))
            renamed["aliases"] = []
            (folder / f"{copy}-{number}.json").write_text(json.dumps(renamed))


def milliseconds(commands: list[list[str]], runs: int) -> list[float]:
    """The commands take turns, so that all see the same machine. A refusal is an answer too."""
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(runs):
        for command, seen in zip(commands, times, strict=True):
            start = time.perf_counter()
            done = subprocess.run(command, capture_output=True, check=False)
            seen.append((time.perf_counter() - start) * 1000)
            if done.returncode not in (0, 3):
                raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr.decode()}")
    return [statistics.median(seen) for seen in times]


def random_requests(count: int) -> list[list[str]]:
    listed = json.loads(subprocess.check_output([GPUENV, "list", "--json"]))["frameworks"]
    releases = {entry["name"]: [row["version"] for row in entry["releases"]] for entry in listed}
    dice = random.Random(1)
    return [
        [
            name + ("==" + dice.choice(releases[name]) if dice.random() < 0.2 else "")
            for name in dice.sample(sorted(releases), dice.randint(2, 10))
        ]
        for _ in range(count)
    ]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--grow", type=Path)
    parser.add_argument("--large")
    arguments = parser.parse_args()
    if arguments.grow:
        grow(arguments.grow)
        return
    for binary in [GPUENV, *([arguments.large] if arguments.large else [])]:
        plans = [[binary, "plan", "--no-lock", *request.split(), *MACHINE] for request in REQUESTS]
        start, *times = milliseconds([[binary, "--version"], *plans], 100)
        print(f"\n{binary}: --version takes {start:.1f} ms\n| Request | More |\n|---|---|")
        for request, taken in zip(REQUESTS, times, strict=True):
            print(f"| {request} | {taken - start:.1f} ms |")
    requests = random_requests(300)
    times = milliseconds([[GPUENV, "plan", "--no-lock", *r, *MACHINE] for r in requests], 3)
    slowest, words = max(zip(times, requests, strict=True))
    print(f"\nRandom requests: median {statistics.median(times):.0f} ms, slowest {slowest:.0f} ms")
    print("  " + " ".join(words))
    peer = "micromamba create -qy --dry-run -n none -c conda-forge cudatoolkit=11.0 cudnn=8.0"
    print(f"micromamba's dry run: {median_cost(peer.split(), 10).seconds * 1000:.0f} ms")


if __name__ == "__main__":
    main()
