#!/usr/bin/env python3
"""Times one plan for 5,000 saved hosts. Each is this machine's own probe, with the libraries that
it lists, and one of 48 combinations of driver, GPU and glibc."""

from __future__ import annotations

import itertools
import json
import subprocess
import tempfile
from pathlib import Path

from measure import GPUENV, median_cost

HOSTS = 5000
DRIVERS = ["470.57.02", "535.54.03", "550.54.14", "570.86.10"]
CAPABILITIES = ["6.0", "7.0", "7.5", "8.0", "8.6", "8.9"]
GLIBCS = ["2.17", "2.28"]


def write_hosts(folder: Path) -> list[Path]:
    """Writes each host into hosts/, and all into cluster.json as `probe --slurm` does."""
    own = json.loads(subprocess.check_output([GPUENV, "probe", "--json"]))
    print(f"Each host lists {len(own['libraries'])} libraries.\n")
    kinds = [
        own | {"driver": {"version": driver}, "gpus": [{"capability": gpu}] * 8, "glibc": glibc}
        for driver, gpu, glibc in itertools.product(DRIVERS, CAPABILITIES, GLIBCS)
    ]
    names = [f"gpu{number:04}" for number in range(HOSTS)]
    (folder / "hosts").mkdir()
    for name, kind in zip(names, itertools.cycle(kinds)):
        (folder / f"hosts/{name}.json").write_text(json.dumps(kind | {"name": name}, indent=2))
    groups = [kind | {"names": names[i :: len(kinds)]} for i, kind in enumerate(kinds)]
    cluster = {"schema": 1, "kind": "hosts", "hosts": groups}
    (folder / "cluster.json").write_text(json.dumps(cluster, indent=2))
    return sorted((folder / "hosts").iterdir())


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        files = write_hosts(Path(scratch))
        plan = [GPUENV, "plan", "--no-lock"]
        cluster = ["--host", f"{scratch}/cluster.json"]
        commands = {
            "One file from `probe --slurm`": [*plan, "tensorflow==2.4", *cluster],
            "The same, refused, with the blocking hosts named": [
                *["sh", "-c", '"$@"; [ $? = 3 ]', "sh"],
                *[*plan, "tensorflow==2.18", *cluster],
            ],
            "A folder of files": [*plan, "tensorflow==2.4", "--host", f"{scratch}/hosts"],
            "A `--host` for each": [*plan, "tensorflow==2.4", *(f"--host={f}" for f in files)],
        }
        print("| Hosts given as | Median | Peak memory |\n|---|---|---|")
        for name, command in commands.items():
            cost = median_cost(command, 5)
            print(f"| {name} | {cost.seconds:.2f} s | {cost.peak_mb:.0f} MB |")


if __name__ == "__main__":
    main()
