"""Times gpuenv doctor on a Python environment and on large logs.

usage: bench/doctor.py PYTHON_WITH_TORCH [--megabytes N]
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

BINARY = os.environ.get("GPUENV_BINARY", str(Path(__file__).parents[1] / "build/release/gpuenv"))
ERROR = b"OSError: libcudnn.so.8: cannot open shared object file: No such file or directory\n"


def training_lines() -> bytes:
    line = "2025-01-02 03:04:05.{0:06} [rank{1}]: \x1b[32mINFO\x1b[0m step {0} loss=0.{2} lr=3e-4\n"
    return "".join(line.format(n, n % 8, n * 7919 % 9973) for n in range(20_000)).encode()


def measure(words: list[str]) -> tuple[float, float, bytes]:
    """Seconds, peak resident megabytes, and the output."""
    start = time.perf_counter()
    with subprocess.Popen([BINARY, "doctor", *words], stdout=subprocess.PIPE) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode not in (0, 1):
        raise SystemExit(f"gpuenv doctor {' '.join(words)} ended with {child.returncode}")
    return time.perf_counter() - start, usage.ru_maxrss / 1000, output


def time_environment(python: str) -> None:
    for flags in ([], ["--driver", "550", "--gpu", "A100"]):
        times = [measure(["--python", python, *flags])[0] for _ in range(12)][1:]
        title = "environment, " + ("with GPU code" if flags else "as it is")
        print(f"{title:34} median {statistics.median(times):.3f} s, worst {max(times):.3f} s")


def time_log(title: str, piece: bytes, megabytes: int) -> None:
    with tempfile.NamedTemporaryFile() as log:
        while log.tell() < megabytes * 10**6:
            log.write(piece)
        log.write(b"\nRuntimeError: CUDA unknown error\n")
        log.flush()
        seconds, memory, output = measure(["--log", log.name, "--log-only"])
    if b"device_not_ready" not in output:
        raise SystemExit("the last line of the log was not found")
    print(f"{title:25} {megabytes:5} MB {seconds:6.2f} s, {memory:.0f} MB resident")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("--megabytes", type=int, default=1000)
    arguments = parser.parse_args()
    time_environment(arguments.python)
    tenth = arguments.megabytes // 10
    time_log("training log", training_lines(), tenth)
    time_log("training log", training_lines(), arguments.megabytes)
    time_log("an error on every line", ERROR * 10_000, tenth)
    time_log("no line break", b"unable to load lib " * 50_000, tenth)


if __name__ == "__main__":
    main()
