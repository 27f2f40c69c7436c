"""Runs gpuenv over the stand-in for a failing operating system."""

import atexit
import functools
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from . import packages


@functools.cache
def faulty_os():
    """The library to preload."""
    path = Path(tempfile.mkdtemp()) / "faulty.so"
    atexit.register(shutil.rmtree, path.parent)
    path.write_bytes(packages.compile_shared(packages.STANDIN / "faulty_os.cpp"))
    return str(path)


def under_fault(user, fault, *words):
    env = user.env | {"LD_PRELOAD": faulty_os()} | fault
    return subprocess.run(
        user.command(*words), env=env, cwd=user.home, capture_output=True, text=True
    )


def killed_at(user, step, *words):
    """Whether the command reached that rename or link, and so was killed. If not, it succeeded."""
    result = under_fault(user, {"OS_KILL_AT": str(step)}, *words)
    assert result.returncode in (0, -signal.SIGKILL), result.stderr
    return result.returncode != 0
