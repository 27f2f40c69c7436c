#!/usr/bin/env python3
"""Compares real framework wheels with their rows in compat/.

Exit status: 0 if all agree, 1 if a wheel differs from its row or has none, 2 if one is unreadable.
For JAX, give the jax-cudaNN-plugin and jax-cudaNN-pjrt wheels, or an old jaxlib built for CUDA.
"""

from __future__ import annotations

import argparse
import dataclasses
import json
import sys
import zipfile
import zlib
from pathlib import Path

from compat_rows import Row, find_row, load_rows
from wheel_compare import differences
from wheel_facts import WheelFacts, read_wheel

COMPAT = Path(__file__).resolve().parent.parent / "compat"
UNREADABLE = (OSError, ValueError, zipfile.BadZipFile, zlib.error)


def check(rows: list[tuple[list[str], Row]], facts: WheelFacts) -> list[str]:
    row = find_row(rows, facts)
    if row is None:
        return [f"no row describes this build of {facts.package} {facts.release}"]
    return differences(row, facts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", type=Path, nargs="+", metavar="WHEEL")
    parser.add_argument("--show", action="store_true", help="print the facts as JSON, and no more")
    parser.add_argument("--compat", type=Path, default=COMPAT, help="the folder of the matrix")
    arguments = parser.parse_args()
    rows = [] if arguments.show else load_rows(arguments.compat)
    if not rows and not arguments.show:
        parser.error(f"{arguments.compat} has no framework file")
    status = 0
    for wheel in arguments.wheels:
        try:
            facts = read_wheel(wheel)
        except UNREADABLE as error:
            print(f"error: cannot read {wheel}: {error}", file=sys.stderr)
            status = 2
            continue
        if arguments.show:
            print(json.dumps(dataclasses.asdict(facts)), flush=True)
            continue
        found = check(rows, facts)
        for line in found or ["agrees with its row"]:
            print(f"{wheel.name}: {line}", flush=True)
        status = max(status, 1 if found else 0)
    return status


if __name__ == "__main__":
    sys.exit(main())
