"""Completions in the real shells, and the manual page."""

import os
import pty
import re
import select
import subprocess

import pytest

CASES = [
    ("gpuenv ap", "apply"),
    ("gpuenv apply --install-f", "--install-framework"),
    ("gpuenv plan tensorf", "tensorflow"),
    ("gpuenv plan --source con", "conda-forge"),
    ("gpuenv export --oci fold", "folder"),
    ("gpuenv apply --lock my.l", "my.lock"),
    ("gpuenv completion fi", "fish"),
]
INTERACTIVE = {
    "bash": (["bash", "--norc", "-i"], "source completion"),
    "zsh": (["zsh", "-f", "-i"], "autoload compinit; compinit -uD; source completion"),
}


def typed(user, shell, line):
    """Types the line and a tab on a terminal, and has the shell print what then stands there."""
    command, setup = INTERACTIVE[shell]
    ours, theirs = pty.openpty()
    env = user.env | {"TERM": "xterm"}
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    process = subprocess.Popen(["setsid", "-c", *command], env=env, cwd=user.home, **streams)

    def wait_for(pattern):
        text = ""
        while not (found := re.search(pattern, text)):
            assert select.select([ours], [], [], 30)[0], text
            text += os.read(ours, 4096).decode(errors="replace")
        return found

    try:
        os.write(ours, f'{setup}; gpuenv() {{ echo "GOT<"$*">"; }}; echo READ""Y\n'.encode())
        wait_for(r"(?s)READY.*\?2004h")
        os.write(ours, f"{line}\t\n".encode())
        return wait_for(r'GOT<([^"]*)>')[1].split()
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion(user, shell):
    (user.home / "completion").write_text(user.run("completion", shell).stdout)
    (user.home / "folder").mkdir()
    (user.home / "folder.txt").touch()
    (user.home / "my.lock").touch()
    for line, wanted in CASES:
        if shell == "fish":
            command = ["fish", "--no-config", "-c", f"source completion; complete -C '{line}'"]
            got = subprocess.check_output(command, env=user.env, cwd=user.home, text=True).split()[
                0
            ]
        else:
            got = typed(user, shell, line)[-1]
        assert got.rstrip("/") == wanted


def test_another_shell_is_refused(user):
    assert "bash, zsh or fish" in user.run("completion", "tcsh", exit=2).stderr


def test_the_manual_page_is_sound_and_has_every_flag(user):
    page = user.run("manpage").stdout
    subprocess.run(["mandoc", "-Tlint", "-Werror"], input=page, text=True, check=True)
    flags = set(re.findall(r"--[a-z-]+", user.run("apply", "--help").stdout)) - {"--help"}
    assert flags <= set(re.findall(r"--[a-z-]+", page.replace("\\-", "-")))
