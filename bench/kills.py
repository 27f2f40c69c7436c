#!/usr/bin/env python3
"""Kills upgrades at random moments and counts broken prefixes: bench/kills.py MIRROR [COUNT].

The upgrade is between two small real packages, with an empty store, so that kills fall in every
phase. A prefix is whole if `status --deep` passes on one of the two locks.
"""

from __future__ import annotations

import argparse
import os
import random
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from measure import GPUENV, run_once


def main() -> None:
    parser = argparse.ArgumentParser(description="Count the prefixes that SIGKILL breaks.")
    parser.add_argument("mirror", type=Path)
    parser.add_argument("count", type=int, nargs="?", default=1000)
    arguments = parser.parse_args()
    mirror = arguments.mirror.resolve()
    with tempfile.TemporaryDirectory(dir=mirror.parent) as work:
        prefix = Path(work, "prefix")
        env = os.environ | {"GPUENV_CACHE_DIR": f"{work}/cache", "GPUENV_MIRROR": str(mirror)}
        env["GPUENV_PREFIX"] = str(prefix)
        for name, request in (("old", "nvdisasm==12.9"), ("new", "nvdisasm==13.2")):
            run_once([GPUENV, "plan", request, "-o", f"{work}/{name}"])
            run_once(
                [str(Path(GPUENV).parents[2] / "tools/mirror.py"), str(mirror), f"{work}/{name}"]
            )
            upgrade = [GPUENV, "apply", "--no-selftest", "-q", "--lock", f"{work}/{name}"]
            seconds = run_once(upgrade, env)
        names = {Path(work, name).read_text(): name for name in ("old", "new")}

        def state() -> str:
            status = subprocess.run([GPUENV, "status", "--deep"], env=env, capture_output=True)
            return (
                names[(prefix / "gpuenv.lock").read_text()] if status.returncode == 0 else "broken"
            )

        outcomes: Counter[str] = Counter()
        dice = random.Random(1)
        while outcomes["old"] + outcomes["new"] + outcomes["broken"] < arguments.count:
            run_once([GPUENV, "rollback", "--to", "1"], env)
            shutil.rmtree(f"{work}/cache")
            for generation in (prefix / ".gpuenv/generations").iterdir():
                if generation.name != "1":
                    shutil.rmtree(generation)
            with subprocess.Popen(upgrade, env=env, stdout=subprocess.DEVNULL) as process:
                time.sleep(dice.uniform(0, seconds))
                process.kill()
            if process.returncode == 0:
                continue
            outcomes[state()] += 1
            mended = subprocess.run(upgrade, env=env, stdout=subprocess.DEVNULL).returncode == 0
            outcomes["not finished by a re-run"] += not (mended and state() == "new")
    print({"broken": 0} | outcomes)


if __name__ == "__main__":
    main()
