#!/usr/bin/env python3
"""Installs the same archives with gpuenv and its peers, from nginx on loopback.

    bench/install.py MIRROR [CASE...]

It needs nginx, curl, micromamba, pixi and uv on PATH. Cold runs are timed through a final `sync`.
The throttled case needs root: it runs in a network namespace whose loopback is shaped by tc.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import channel
from measure import GPUENV, median_cost, run_once, run_with_memory

CASES = {
    "tensorflow": "tensorflow==2.4",
    "cuda": "cuda==12.9 cudnn==9.10",
    "wheels": "tensorflow==2.18",
    "throttled": "cuda==12.9 cudnn==9.10",
}
PIXI = 'pixi init -c "$1" "$2" && shift && pixi add -m "$@"'
SHAPE = (
    "ip link set lo up mtu 9000 && tc qdisc add dev lo root tbf rate 400mbit burst 1mb latency 50ms"
)


class Case:
    def __init__(self, name: str, mirror: Path, folder: Path) -> None:
        self.name = name
        self.work = folder / "work"
        self.lock = str(folder / "gpuenv.lock")
        run_once([GPUENV, "plan", *CASES[name].split(), "-o", self.lock])
        run_once([str(Path(GPUENV).parents[2] / "tools/mirror.py"), str(mirror), self.lock])
        self.archives = json.loads(Path(self.lock).read_text())["archives"]
        channel.lay_out(folder / "site", mirror, self.archives)
        caches = ("GPUENV_CACHE_DIR", "MAMBA_ROOT_PREFIX", "PIXI_CACHE_DIR", "UV_CACHE_DIR", "HOME")
        self.env = {"PATH": os.environ["PATH"]} | dict.fromkeys(caches, str(self.work / "cache"))

    def commands(self, url: str) -> dict[str, list[str]]:
        env = str(self.work / "env")
        files = [f"{url}/flat/{archive['file']}" for archive in self.archives]
        names = [archive["name"] for archive in self.archives]
        ours = [GPUENV, "apply", "--lock", self.lock, "--no-selftest", "--mirror", f"{url}/flat"]
        conda = f"{url}/channel"
        peers = {
            "micromamba": ["micromamba", "create", "-qy", "-c", conda, "-p", env, *names],
            "pixi": ["sh", "-c", PIXI, "sh", conda, env, *names],
        }
        if self.name == "wheels":
            install = ["uv", "pip", "install", "--no-index", "--no-deps", "--target", env]
            peers = {"uv": [*install, "--python", sys.executable, *files]}
        if self.name == "throttled":
            peers = {"curl, to /dev/null": ["curl", "-fsSZ", *files]} | peers
        return peers | {"gpuenv": [*ours, "--prefix", env]}

    def cold(self, command: list[str]) -> tuple[float, float, int]:
        """Seconds, peak memory in MB, and MiB on disk."""
        shutil.rmtree(self.work, ignore_errors=True)
        self.work.mkdir()
        subprocess.run(["cat", *self.work.parent.glob("site/flat/*")], stdout=subprocess.DEVNULL)
        os.sync()
        start = time.perf_counter()
        peak = run_with_memory(command, self.env).peak_mb
        os.sync()
        seconds = time.perf_counter() - start
        return seconds, peak, int(subprocess.check_output(["du", "-sm", self.work]).split()[0])

    def warm(self, command: list[str]) -> None:
        fresh = [run_once([*command[:-1], f"{command[-1]}-{i}"], self.env) for i in range(20)]
        second = statistics.median(fresh)
        print(f"| {self.name}: a second prefix | gpuenv | {second * 1e3:.0f} ms | | |")
        idle = median_cost(command, 30, self.env).seconds
        print(f"| {self.name}: nothing to do | gpuenv | {idle * 1e3:.0f} ms | | |", flush=True)


def run_case(name: str, mirror: Path, runs: int, only: str) -> None:
    with tempfile.TemporaryDirectory(dir=mirror.parent) as folder:
        case = Case(name, mirror, Path(folder))
        with channel.serving(Path(folder)) as port:
            commands = case.commands(f"http://127.0.0.1:{port}")
            commands = {tool: command for tool, command in commands.items() if only in tool}
            rounds = [{tool: case.cold(c) for tool, c in commands.items()} for _ in range(runs)]
            for tool in commands:
                seconds, peak, disk = (
                    statistics.median(r[tool][i] for r in rounds) for i in range(3)
                )
                print(
                    f"| {name} | {tool} | {seconds:.1f} s | {peak:.0f} MB | {disk:.0f} MiB |",
                    flush=True,
                )
            if name == "tensorflow" and "gpuenv" in commands:
                case.warm(commands["gpuenv"])


def main() -> None:
    parser = argparse.ArgumentParser(description="Time gpuenv beside micromamba, pixi and uv.")
    parser.add_argument("mirror", type=Path, help="a folder of archives; missing ones are added")
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="", help="run one tool alone")
    parser.add_argument("--shaped", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    mirror = arguments.mirror.resolve()
    if not arguments.shaped:
        print(
            "| Case | Tool | Time | Peak memory | Cache + prefix |\n|---|---|---|---|---|",
            flush=True,
        )
    for name in arguments.cases:
        if name == "throttled" and not arguments.shaped:
            again = [
                sys.argv[0],
                str(mirror),
                name,
                f"--runs={arguments.runs}",
                f"--only={arguments.only}",
                "--shaped",
            ]
            subprocess.run(
                ["unshare", "-n", "sh", "-c", SHAPE + ' && exec "$@"', "sh", *again], check=True
            )
        else:
            run_case(name, mirror, arguments.runs, arguments.only)


if __name__ == "__main__":
    main()
