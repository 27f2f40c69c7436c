"""Runs lines in the real shells, and reads the environment after each."""

import json
import os
import shutil
import string
import subprocess
import sys
from random import Random
from typing import NamedTuple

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


def quoted(shell, text):
    """The text as one word."""
    if shell == "fish":
        return "'" + str(text).replace("\\", "\\\\").replace("'", "\\'") + "'"
    outside = "'!\\" if shell == "tcsh" else "'"
    return "'" + "".join(f"'\\{c}'" if c in outside else c for c in str(text)) + "'"


def source_file(shell, folder):
    """The command that sources the script in a folder of any name."""
    file = SHELLS[shell][1]
    return f"{'.' if file == 'activate' else 'source'} {quoted(shell, f'{folder}/{file}')}"


def export(shell, name, value):
    start = {"fish": f"set -gx {name} ", "tcsh": f"setenv {name} "}.get(shell, f"export {name}=")
    return start + quoted(shell, value)


class Step(NamedTuple):
    status: int
    errors: str
    env: dict


def steps(shell, folder, lines, start=None, first=""):
    """What is so before the lines and after each, in a shell that goes on after a failure."""
    status = "$status" if shell in ("fish", "tcsh") else "$?"
    (folder / "show").write_text(
        'printf "%s\\0" "$1"; /bin/cat /proc/$$/environ; printf "\\0"; printf "\\0" >&2'
    )
    show = f"/bin/sh {quoted(shell, folder / 'show')} {status}"
    script = "".join(f"{line}\n{show}\n" for line in [first, *lines])
    (folder / "script").write_bytes(os.fsencode(script))
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "LANG": "C.UTF-8"} | (start or {})
    command = [shutil.which(shell), *SHELLS[shell][0][1:2]] if shell != "dash" else ["/bin/dash"]
    result = subprocess.run([*command, "script"], env=env, cwd=folder, capture_output=True)
    found = []
    errors = os.fsdecode(result.stderr).split("\0")
    for output, said in zip(os.fsdecode(result.stdout).split("\0\0")[:-1], errors):
        code, *pairs = output.split("\0")
        state = dict(pair.split("=", 1) for pair in pairs)
        state.pop("_", None)
        found.append(Step(int(code), said, state))
    assert len(found) == len(lines) + 1, f"{[first, *lines][len(found)]}: {errors[-1]}"
    return found


def run_in(prefix, env):
    """The environment that `gpuenv run` makes of this one, byte for byte."""
    command = [BINARY, "run", "--prefix", prefix, "--", "/usr/bin/env", "-0"]
    output = os.fsdecode(subprocess.check_output(command, env=env))
    return dict(pair.split("=", 1) for pair in output.split("\0")[:-1])


# Every sign of ASCII, what shells and Tcl read into them, and characters that take 2, 3 and 4 bytes
# or that a shell uses inside itself.
PIECES = [
    *string.punctuation, " ", "  ", "a", "~/x", ":~", "~nobody0", "=ls", "=1", "%self", "$HOME",
    "$(id)", "`id`", "!!", "!x", "[a]", "{b,c}", "]===]", "\\n", "\\\\", "-n", "--set-if-undef",
    "<prefix>", "{0}", "é", "\u00a0", "\u0085", "\u2028", "語", "\ufeff", "\U0001f600",
]  # fmt: skip


def awkward_texts(seed, count):
    """Each piece alone and inside a word, and then random runs of pieces."""
    random = Random(seed)
    runs = ["".join(random.choices(PIECES, k=random.randint(2, 6))) for _ in range(count)]
    return ["", *PIECES, *(f"a{piece}b" for piece in PIECES), *runs]


def awkward_names(seed, count):
    """Names for a prefix's folder, which between them hold every piece that one may."""
    random = Random(seed)
    pieces = [piece for piece in PIECES if not set(piece) & set(":;/")]
    random.shuffle(pieces)
    return ["p" + "".join(pieces[i::count]) for i in range(count)]
