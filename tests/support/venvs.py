"""What a hook must do in a venv, whichever tool made that."""

import subprocess
import sys

from .shells import source, steps

QUIET = {"VIRTUAL_ENV_DISABLE_PROMPT": "1"}


def make_venv(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)


def venv_states(shell, folder, names):
    """The environments as each named folder's script is sourced, or `deactivate` is run."""
    lines = [name if name == "deactivate" else source(shell, name) for name in names]
    found = steps(shell, folder, lines, QUIET, "set prompt = '>'" if shell == "tcsh" else "")
    assert [step.errors for step in found] == [""] * len(found), found
    # virtualenv sets PKG_CONFIG_PATH, which the other tools' scripts do not undo.
    return [{k: v for k, v in s.env.items() if "PKG_CONFIG_PATH" not in k} for s in found]


def check_switching(shell, folder, hooked, other):
    """From a hooked venv, another one is reached as if the first had never been active."""
    hooked, other = f"{hooked}/bin", f"{other}/bin"
    names = [other, "deactivate", hooked, other, hooked, hooked, other, "deactivate"]
    _, alone, before, active, left, back, twice, again, after = venv_states(shell, folder, names)
    assert "LD_LIBRARY_PATH" in active
    for found, expected in [
        (left, alone),
        (back, active),
        (twice, active),
        (again, alone),
        (after, before),
    ]:
        assert found == expected, (shell, other, found.items() ^ expected.items())
