#!/usr/bin/env python3
"""Times `gpuenv sync` beside uv on the same wheels, and kills it at random moments.

bench/sync.py WHEELS REQUIREMENT...   cold, with nothing to do, and Python's start
bench/sync.py --folder ...            the same from the folder itself, and not from an index
bench/sync.py --kills N WHEELS OLD NEW MODULE
"""

from __future__ import annotations

import argparse
import functools
import hashlib
import http.server
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
import zipfile
from pathlib import Path

from measure import GPUENV, median_cost, run_once

MACHINE = ["--driver", "580.65.06", "--gpu", "A100"]
PYTHON = "/usr/bin/python3"


def home_in(folder: Path) -> dict[str, str]:
    return {"HOME": str(folder), "PATH": os.environ["PATH"]}


def sync_command(project: Path, *more: str) -> list[str]:
    return [GPUENV, "sync", str(project), "--python", PYTHON, *MACHINE, *more]


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


def serve_index(wheels: Path, root: Path) -> str:
    """As public indexes do, it tells each wheel's hash and metadata."""
    for wheel in wheels.glob("*.whl"):
        folder = root / wheel.name.split("-")[0].lower().replace("_", "-")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / wheel.name).symlink_to(wheel)
        with zipfile.ZipFile(wheel) as archive:
            name = next(n for n in archive.namelist() if n.split("/")[1:] == ["METADATA"])
            (folder / f"{wheel.name}.metadata").write_bytes(archive.read(name))
        with wheel.open("rb") as file, (folder / "index.html").open("a") as page:
            link = f"{wheel.name}#sha256={hashlib.file_digest(file, 'sha256').hexdigest()}"
            page.write(f'<a href="{link}" data-core-metadata="true">{wheel.name}</a>\n')
    handler = functools.partial(QuietHandler, directory=str(root))
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def mebibytes(folder: Path) -> int:
    return int(subprocess.check_output(["du", "-sm", folder]).split()[0])


def compare(scratch: Path, wheels: Path, requirements: list[str], runs: int, folder: bool) -> None:
    home = scratch / "home"
    project, env = home / "project", home_in(home)
    listed = str(project / "requirements.txt")
    install = ["uv", "pip", "install", "-r", listed]
    if folder:
        env["GPUENV_MIRROR"] = str(wheels)
        install += ["--no-index", "-f", str(wheels)]
    else:
        index = serve_index(wheels, scratch / "index")
        env |= {"UV_DEFAULT_INDEX": index, "GPUENV_PYTORCH_URL": index}
    venv = str(project / ".venv")
    tools = {
        "uv": [["uv", "venv", "--python", PYTHON, venv], [*install, "--python", venv]],
        "gpuenv, with its tests": [sync_command(project)],
        "gpuenv": [sync_command(project, "--no-selftest")],
    }
    seconds: dict[str, list[float]] = {name: [] for name in tools}
    disk = {}
    for _ in range(runs):
        for name, commands in tools.items():
            shutil.rmtree(home, ignore_errors=True)
            project.mkdir(parents=True)
            Path(listed).write_text("\n".join(requirements))
            os.sync()
            seconds[name].append(sum(run_once(command, env) for command in [*commands, ["sync"]]))
            disk[name] = mebibytes(home)
    for name, times in seconds.items():
        print(f"| {name} | {statistics.median(times):.1f} s | {disk[name]:,} MiB |")
    idle = median_cost([GPUENV, "sync", str(project)], 30, env).seconds
    print(f"Nothing to do: {idle * 1000:.0f} ms")
    subprocess.run(["uv", "venv", "-q", "--python", PYTHON, home / "plain"], env=env, check=True)
    for python in (home / "plain/bin/python", project / ".venv/bin/python"):
        start = median_cost([str(python), "-S", "-c", "pass"], 200, env).seconds
        print(f"{python.relative_to(home)} starts in {start * 1000:.1f} ms")


def kill(scratch: Path, wheels: Path, old: str, new: str, module: str, count: int) -> None:
    project, env = scratch / "project", home_in(scratch)
    project.mkdir()
    command = sync_command(project, "--mirror", str(wheels), "--no-selftest")

    def start(requirement: str) -> subprocess.Popen[bytes]:
        (project / "requirements.txt").write_text(requirement)
        return subprocess.Popen(
            command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )

    def version() -> str:
        script = f"import {module}; print({module}.__version__)"
        python = project / ".venv/bin/python"
        found = subprocess.run([python, "-Bc", script], env=env, capture_output=True, text=True)
        status = subprocess.run(
            [GPUENV, "status", "-p", project / ".venv"], env=env, stdout=subprocess.DEVNULL
        )
        return found.stdout.strip() if found.returncode == status.returncode == 0 else "broken"

    for requirement in (new, old):
        began = time.perf_counter()
        start(requirement).wait()
    length = time.perf_counter() - began
    dice = random.Random(1)
    outcomes: list[str] = []
    while len(outcomes) < count:
        process = start(new)
        time.sleep(dice.uniform(0, length))
        process.kill()
        if process.wait() != 0:
            outcomes.append(version())
        if start(old).wait() != 0:
            raise SystemExit("the sync after a kill failed")
        gc = [GPUENV, "gc", "--old-generations", "-p", str(project / ".venv")]
        run_once(gc, env)
    print({outcome: outcomes.count(outcome) for outcome in {*outcomes, "broken"}})


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("wheels", type=Path)
    parser.add_argument("words", nargs="+")
    parser.add_argument("--kills", type=int)
    parser.add_argument("--folder", action="store_true")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    wheels = arguments.wheels.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.kills:
            old, new, module = arguments.words
            kill(Path(scratch), wheels, old, new, module, arguments.kills)
        else:
            compare(Path(scratch), wheels, arguments.words, arguments.runs, arguments.folder)


if __name__ == "__main__":
    main()
