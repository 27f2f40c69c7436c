"""Runs programs in a root folder, where no container engine runs."""

import subprocess

SCRIPT = """
root=$0
mkdir -p "$root/proc" "$root/dev" "$root/tmp"
mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
exec chroot "$root" "$@"
"""


def inside(root, *command, env=None):
    """Returns the command's output. Its mounts end with it."""
    wrapper = ["/usr/bin/unshare", "--mount", "/bin/sh", "-ec", SCRIPT, root]
    env = {"HOME": "/root", "PATH": "/usr/sbin:/usr/bin:/sbin:/bin"} | (env or {})
    result = subprocess.run([*wrapper, *command], env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
