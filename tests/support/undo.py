"""What undoing must leave after others have changed an active environment."""

from .shells import export

SETTINGS = ["--set=PYTHONPATH=/site/py", "--set=THREADS=4", "--set=EMPTY=", "--set=TWO=/a:/b"]

# The values before activation, the changes while active, and the values after undoing. In a change,
# None unsets the variable, and @ stands for the value that activation gave it.
CASES = [
    (
        {},
        {"CUDA_HOME": "/new", "PYTHONPATH": "/o:@", "THREADS": "44", "EMPTY": "a::b", "TWO": "@:/c"}
        | {"LD_LIBRARY_PATH": "/l:@", "XLA_FLAGS": "@ --y", "PYTHONHOME": "/h", "VIRTUAL_ENV": "/v"},
        {"CUDA_HOME": "/new", "PYTHONPATH": "/o", "THREADS": "44", "EMPTY": "a::b", "TWO": "/c"}
        | {"LD_LIBRARY_PATH": "/l", "XLA_FLAGS": "--y", "PYTHONHOME": "/h", "VIRTUAL_ENV": "/v"},
    ),
    (
        {"CUDA_HOME": "/c", "LD_LIBRARY_PATH": "/l", "EMPTY": "e", "XLA_FLAGS": "--x", "TWO": "t"},
        {"CUDA_HOME": None, "LD_LIBRARY_PATH": "", "EMPTY": None, "XLA_FLAGS": None, "TWO": "/a"},
        {"TWO": "/a"},
    ),
    (
        {"PYTHONPATH": "/mine", "THREADS": "8", "XLA_FLAGS": "--x", "PYTHONHOME": "/p"},
        {"PYTHONPATH": "/o  *:@:/z", "THREADS": "", "XLA_FLAGS": "@ --y", "PYTHONHOME": "/h"},
        {"PYTHONPATH": "/o  *:/mine:/z", "THREADS": "", "XLA_FLAGS": "--x --y", "PYTHONHOME": "/h"},
    ),
]  # fmt: skip


def change(shell, name, text, given):
    """The command that makes a change."""
    if text is None:
        return {"fish": "set -e", "tcsh": "unsetenv"}.get(shell, "unset") + f" {name}"
    return export(shell, name, text.replace("@", given.get(name, "")))
