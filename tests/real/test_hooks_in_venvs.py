"""Hooks in the scripts that venv, virtualenv and uv write."""

import subprocess
import sys

import pytest
from support.shells import SHELLS
from support.venvs import check_switching, venv_states

TOOLS = {
    "venv": ["-m", "venv", "--without-pip"],
    "virtualenv": ["-q", "--no-seed", "-p", sys.executable],
    "uv": ["venv", "-q", "--offline", "-p", sys.executable],
}


@pytest.fixture
def make(site, conda_tool):
    def run(tool, name, *options):
        program = sys.executable if tool == "venv" else conda_tool(tool) / "bin" / tool
        subprocess.run(
            [program, *TOOLS[tool], *options, site.home / name], env=site.env, check=True
        )

    return run


@pytest.mark.parametrize("tool", TOOLS)
def test_any_other_venv_undoes_the_libraries(site, make, tool):
    make(tool, "hooked")
    site.run("apply", "tensorflow==2.4", "--hook", "--prefix", "hooked")
    for other in TOOLS:
        make(other, other)
        for shell in SHELLS:
            check_switching(shell, site.home, "hooked", other)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_relocatable_venv_takes_its_libraries_along(site, make, shell):
    make("uv", "hooked", "--relocatable")
    site.run("apply", "tensorflow==2.4", "--hook", "--prefix", "hooked")
    moved = (site.home / "hooked").rename(site.home / "moved")
    active = venv_states(shell, site.home, ["moved/bin"])[1]
    assert active["PATH"] == f"{moved}/.gpuenv/generations/1/bin:{moved}/bin:/usr/bin:/bin"
