"""Runs lines in the real shells, and reads the environment after each."""

import json
import subprocess
import sys

from .user import BINARY

SHELLS = {
    "dash": (["dash", "-eu"], "activate"),
    "bash": (["bash", "--norc", "-eu", "-o", "pipefail"], "activate"),
    "zsh": (["zsh", "-f", "-eu"], "activate"),
    "fish": (["fish", "--no-config"], "activate.fish"),
    "tcsh": (["tcsh", "-f", "-e"], "activate.csh"),
}
AWKWARD = 'it\'s a "$HOME" `id` $(id) \\n é!x *[a] {b,c} & #'
SHOW = "import json, os; print(json.dumps(dict(os.environ)))"


def source(shell, folder):
    file = SHELLS[shell][1]
    return f"{'.' if file == 'activate' else 'source'} ./{folder}/{file}"


def states(command, folder, lines, start=None, first=""):
    """The environment before the lines and after each."""
    (folder / "show").write_text(SHOW)
    show = f"{sys.executable} -IS show\n"
    (folder / "script").write_text(f"{first}\n{show}" + "".join(f"{x}\n{show}" for x in lines))
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "LANG": "C.UTF-8"} | (start or {})
    result = subprocess.run(
        [*command, "script"], env=env, cwd=folder, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    found = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(found) == len(lines) + 1
    return [{name: value for name, value in state.items() if name != "_"} for state in found]


def through_run(prefix, env, *options):
    command = [BINARY, "run", "--prefix", prefix, *options, "--", sys.executable, "-ISc", SHOW]
    return json.loads(subprocess.check_output(command, env=env))
