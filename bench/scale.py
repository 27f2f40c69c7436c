#!/usr/bin/env python3
"""Peak memory as an archive grows tenfold, and how soon Ctrl-C stops an install: bench/scale.py.

Each archive holds one file, which repeats the first 4 MB of gpuenv's own binary. It needs zstd.
"""

from __future__ import annotations

import bz2
import hashlib
import json
import os
import shutil
import signal
import subprocess
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import GPUENV, run_once, run_with_memory

SAMPLE = Path(GPUENV).read_bytes()[: 4 << 20].ljust(4 << 20)


def zstd(content: bytes) -> bytes:
    return subprocess.check_output(["zstd", "-q"], input=content)


def tar_streams(repeats: int, compress: Callable[[bytes], bytes]) -> Iterator[bytes]:
    header = tarfile.TarInfo("data")
    header.size = repeats * len(SAMPLE)
    yield compress(header.tobuf())
    yield from [compress(SAMPLE)] * repeats
    yield compress(bytes(1024))


def write_archive(path: Path, repeats: int) -> None:
    if path.suffix == ".bz2":
        with path.open("wb") as file:
            file.writelines(tar_streams(repeats, bz2.compress))
    elif path.suffix == ".conda":
        with zipfile.ZipFile(path, "w") as conda, conda.open("pkg-a.tar.zst", "w") as member:
            member.writelines(tar_streams(repeats, zstd))
    else:
        wheel = zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
        with wheel, wheel.open("data", "w") as member:
            member.writelines([SAMPLE] * repeats)


def write_lock(lock: Path, path: Path, repeats: int) -> None:
    run_once([GPUENV, "plan", "nvdisasm==12.9", "-o", str(lock)])
    content = json.loads(lock.read_text())
    archive = content["archives"][0]
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    part = archive["parts"][0] | {"size": repeats * len(SAMPLE), "place": {"data": "share"}}
    archive |= {"file": path.name, "sha256": digest, "size": path.stat().st_size, "parts": [part]}
    lock.write_text(json.dumps(content))


def seconds_to_stop(command: list[str], env: dict[str, str], delay: float) -> float:
    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as process:
        time.sleep(delay)
        process.send_signal(signal.SIGINT)
        start = time.perf_counter()
    if process.returncode != -signal.SIGINT:
        raise SystemExit("the install was not interrupted")
    return time.perf_counter() - start


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    print("| Format | Unpacked | Peak memory | Ctrl-C |\n|---|---|---|---|")
    for suffix in (".tar.bz2", ".conda", ".whl"):
        for repeats in (25, 250):
            with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
                path, lock, work = (Path(folder, name) for name in (f"a{suffix}", "lock", "work"))
                write_archive(path, repeats)
                write_lock(lock, path, repeats)
                env = os.environ | {"GPUENV_CACHE_DIR": str(work), "GPUENV_MIRROR": folder}
                apply = [GPUENV, "apply", "--no-selftest", "--lock", str(lock), "-p", f"{work}/p"]
                os.sync()
                cost = run_with_memory(apply, env)
                shutil.rmtree(work)
                stop = seconds_to_stop(apply, env, cost.seconds / 4)
                print(f"| {suffix} | {repeats * 4} MiB | {cost.peak_mb:.0f} MB | {stop:.2f} s |")


if __name__ == "__main__":
    main()
