#!/usr/bin/env python3
"""Plans seeded random requests with this gpuenv and with another, and counts the differences.

bench/compare_plans.py OTHER_GPUENV [COUNT [SEED]]

It asks only for what the other knows. Each kind of difference is shown with a few requests.
"""

from __future__ import annotations

import json
import random
import shlex
import subprocess
import sys
from collections import defaultdict
from typing import Any

from measure import GPUENV

DRIVERS = ["418.87.00", "450.80.02", "470.82.01", "525.60.13", "535.183.01", "550.54.14",
           "570.86.10", "580.65.06", "595.45.04"]  # fmt: skip
GPUS = ["K80", "GTX 980", "GTX 1080 Ti", "V100", "T4", "A100", "RTX 3090", "RTX 4090", "H100",
        "B200", "RTX 5090"]  # fmt: skip
AMD_GPUS = ["gfx906", "gfx90a", "gfx942", "gfx1100"]
EXTRAS = ["nvcc", "nccl", "cudnn", "cuda==11.8", "cuda==12", "ptxas", "cuda-compat"]

Report = dict[str, Any]


def ask(binary: str, arguments: list[str]) -> Report:
    done = subprocess.run([binary, *arguments, "--json"], capture_output=True, check=False)
    report: Report = json.loads(done.stdout)
    return report


def random_request(dice: random.Random, releases: dict[str, list[str]]) -> list[str]:
    words = []
    for name in dice.sample(sorted(releases), dice.choice([1, 1, 1, 2, 2, 3])):
        relation = dice.choice(["", "", "==", "==", "<=", ">="])
        words.append(name + (relation and relation + dice.choice(releases[name])))
    if dice.random() < 0.2:
        words += ["--with", dice.choice(EXTRAS)]
    if dice.random() < 0.08:
        return [*words, "--gpu", dice.choice(AMD_GPUS)]
    gpus = dice.sample(GPUS, dice.choice([1, 1, 1, 2]))
    return [*words, "--driver", dice.choice(DRIVERS), "--gpu", ",".join(gpus)]


def builds(plan: Report) -> dict[str, tuple[str, str]]:
    return {f["name"]: (f["version"], f["variant"]) for f in plan["frameworks"]}


def difference(theirs: Report, ours: Report) -> str:
    if "error" in theirs and "error" in ours:
        codes = theirs["error"]["code"], ours["error"]["code"]
        lost = len(ours["error"]["hints"]) < len(theirs["error"]["hints"])
        if codes[0] != codes[1]:
            return "both refuse, for different true reasons"
        return "both refuse; fewer hints now" if lost else "none"
    if "error" in theirs:
        return f"planned now; was refused as {theirs['error']['code']}"
    if "error" in ours:
        python = "needs Python" in ours["error"]["message"]
        return "refused now as " + ("no Python in common" if python else ours["error"]["code"])
    if builds(theirs) != builds(ours):
        return "other builds, of " + ("several names" if len(builds(ours)) > 1 else "one name")
    old, new = theirs["versions"], ours["versions"]
    moved = sorted(family for family in {*old, *new} if old.get(family) != new.get(family))
    if moved:
        return "other libraries: " + ", ".join(moved)
    same = all(theirs.get(key) == ours.get(key) for key in ("archives", "min_driver", "sonames"))
    return "none" if same else "other archives or driver"


def main() -> None:
    other = sys.argv[1]
    count, seed = [*map(int, sys.argv[2:]), *(3000, 1)[len(sys.argv) - 2 :]]
    releases = {
        framework["name"]: sorted({row["version"] for row in framework["releases"]})
        for framework in ask(other, ["list"])["frameworks"]
    }
    dice = random.Random(seed)
    found: dict[str, list[str]] = defaultdict(list)
    for _ in range(count):
        request = random_request(dice, releases)
        theirs, ours = (ask(str(b), ["plan", "--no-lock", *request]) for b in (other, GPUENV))
        found[difference(theirs, ours)].append(shlex.join(request))
    for kind, requests in sorted(found.items(), key=lambda item: -len(item[1])):
        print(f"{len(requests):5}  {kind}")
        for request_text in [] if kind == "none" else sorted(requests, key=len)[:4]:
            print(f"         {request_text}")


if __name__ == "__main__":
    main()
