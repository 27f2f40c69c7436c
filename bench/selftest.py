#!/usr/bin/env python3
"""Times the self-test's load and compile stages: bench/selftest.py MIRROR."""

from __future__ import annotations

import argparse
import os
import tempfile
from pathlib import Path

from measure import GPUENV, median_cost, run_once

REQUESTS = [
    "tensorflow==2.3 --driver 450.80.02",
    "tensorflow==2.4 --driver 450.80.02",
    "tensorflow==2.14",
    "tensorflow==2.18",
    "cuda==13.0 cudnn==9.12 --with ptxas",
    "cuda==13.0 cudnn==9.12 --with nvcc",
    "rocm==6.3 --gpu gfx90a",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mirror", type=Path, help="a folder of archives; missing ones are added")
    mirror = str(parser.parse_args().mirror.resolve())
    fill = str(Path(GPUENV).parents[2] / "tools/mirror.py")
    print("| Prefix | Median of 3 |\n|---|---|")
    with tempfile.TemporaryDirectory(dir=Path(mirror).parent) as work:
        env = os.environ | {"GPUENV_CACHE_DIR": work, "GPUENV_MIRROR": mirror}
        for request in REQUESTS:
            lock, prefix = f"{work}/lock", f"{work}/prefix"
            run_once([GPUENV, "plan", *request.split(), "-o", lock])
            run_once([fill, mirror, lock])
            run_once([GPUENV, "apply", "--lock", lock, "-p", prefix, "--no-selftest"], env)
            cost = median_cost([GPUENV, "selftest", "-p", prefix, "--no-gpu"], 3)
            print(f"| `{request}` | {cost.seconds:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
