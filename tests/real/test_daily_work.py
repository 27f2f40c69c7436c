"""From nothing to `import tensorflow`, a real Jupyter kernel, and conda's own activation."""

import hashlib
import json
import os
import shutil
import subprocess
import sys

import pytest
from support.shells import states
from support.user import CACHE, client_settings, slow

NOTEBOOK = """
import sys
from jupyter_client.manager import start_new_kernel
manager, client = start_new_kernel(kernel_name=sys.argv[1], startup_timeout=300)
client.execute_interactive(sys.argv[2], timeout=300)
client.stop_channels()
manager.shutdown_kernel(now=True)
"""
COUNT = "import tensorflow as tf; print('GPUs:', len(tf.config.list_physical_devices('GPU')))"


def only_with(folder, *programs):
    """A PATH on which there is no Python, but these programs and a shell's usual ones."""
    folder.mkdir()
    for program in (*programs, "/bin/sh", "/usr/bin/setpriv"):
        (folder / os.path.basename(program)).symlink_to(program)
    return str(folder)


def test_a_kernel_follows_the_prefix(site):
    site.apply("tensorflow==2.3", "--jupyter-kernel", "tf", "--python", sys.executable)
    site.apply("tensorflow==2.4")
    code = "import ctypes; ctypes.CDLL('libcudnn.so.8'); print(open('/proc/self/maps').read())"
    command = [sys.executable, "-c", NOTEBOOK, "tf", code]
    mapped = subprocess.check_output(command, env=site.env, text=True)
    assert f"{site.prefix}/.gpuenv/generations/2/lib/libcudnn.so.8.0.5\n" in mapped


@slow
def test_tensorflow_2_4_from_nothing_through_micromamba(real):
    request = ["tensorflow==2.4", "--driver", "450.51.06", "--gpu", "V100"]
    prefix = real.install("whole way", *request)
    env = real.env | client_settings() | {"MAMBA_ROOT_PREFIX": str(CACHE / "mamba")}
    env["PATH"] = only_with(real.home / "clients", shutil.which("micromamba"))
    options = ["--install-framework", "--jupyter-kernel", "tf-2.4", "--prefix", prefix]
    result = real.run("apply", *request, *options, env=env, timeout=1200)
    assert "Python 3.8 through micromamba" in result.stderr and "and imports" in result.stdout

    gpu = {"STANDIN_DRIVER": "450.51.06", "STANDIN_CUDA": "11000", "STANDIN_GPUS": "Tesla V100:70"}
    for command in (
        ["bash", "-c", 'source "$0/activate" && python -c "$1"', prefix, COUNT],
        [sys.executable, "-c", NOTEBOOK, "tf-2.4", COUNT],
    ):
        assert "GPUs: 1" in subprocess.check_output(command, env=real.env | gpu, text=True)


def test_python_through_uv(site, conda_tool):
    """uv is real. Its download host is stood in for by a file that holds conda-forge's Python."""
    python = conda_tool("python=3.8")
    archive = site.home / "python.tar.gz"
    pack = ["tar", "-C", python, "--transform=s,^\\.,python,S", "-cf", archive, "-Igzip -1"]
    subprocess.run([*pack, "--hard-dereference", "./bin", "./lib"], check=True)
    entry = {"name": "cpython", "arch": {"family": "x86_64", "variant": None}, "os": "linux"}
    entry |= {"libc": "gnu", "major": 3, "minor": 8, "patch": 20, "prerelease": "", "variant": None}
    entry |= {"url": archive.as_uri(), "sha256": hashlib.sha256(archive.read_bytes()).hexdigest()}
    (site.home / "list.json").write_text(json.dumps({"cpython-3.8.20-linux-x86_64-gnu": entry}))
    site.env["UV_PYTHON_DOWNLOADS_JSON_URL"] = str(site.home / "list.json")
    site.env["PATH"] = only_with(site.home / "clients", conda_tool("uv") / "bin/uv")
    site.env["PIP_NO_INDEX"] = "1"
    words = ["apply", "tensorflow==2.4", "--install-framework", "--prefix", site.prefix]
    assert "No matching distribution" in site.error(*words, exit=1)[1]
    assert (site.prefix / "bin/python").resolve().is_relative_to(site.prefix / ".python")
    assert not (site.home / ".local/bin").exists()


@pytest.mark.parametrize(
    ("command", "hook"),
    [
        (["bash", "--norc"], 'eval "$(micromamba shell hook -s bash)"'),
        (["fish", "--no-config"], "micromamba shell hook -s fish | source"),
    ],
)
def test_the_hook_in_a_conda_environment(site, command, hook):
    start = {"MAMBA_ROOT_PREFIX": str(site.home / "mamba"), "MAMBA_CHANGEPS1": "false"}
    start["PATH"] = only_with(site.home / "clients", shutil.which("micromamba")) + ":/usr/bin:/bin"
    subprocess.run(
        ["micromamba", "create", "-qy", "--offline", "-p", site.prefix], env=start, check=True
    )
    files = set(site.prefix.rglob("*"))
    site.apply("tensorflow==2.4", "--hook")
    lines = [f"micromamba activate {site.prefix}", "micromamba deactivate"]
    before, active, after = states(command, site.home, lines, start, hook)
    assert active["LD_LIBRARY_PATH"] == f"{site.prefix}/.gpuenv/generations/1/lib"
    assert str(site.prefix) not in json.dumps(after) and after.keys() <= before.keys() | {
        "CONDA_SHLVL"
    }
    site.json("remove", "--prefix", site.prefix)
    assert set(site.prefix.rglob("*")) == files
