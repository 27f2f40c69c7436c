"""What the tests of the self-test share."""

import json
import subprocess
import sys
from pathlib import Path

from . import packages
from . import user as users

CHECKS = ["kernel", "cublas", "cudnn", "cufft", "cusolver", "cusparse", "curand"]


def with_gpu(user, computing_driver):
    user.env["LD_LIBRARY_PATH"] = str(computing_driver)
    user.env["GPUENV_PREFIX"] = str(user.prefix)
    user.give_gpus("515.43.04", 11070, "Tesla V100:70")
    return user


def gpu_checks(report, status, stage="gpu"):
    checks = [c for c in report["checks"] if c["stage"] == stage and c["status"] == status]
    return {check["name"]: check["detail"] for check in checks}


def linked_lock(user, platform, versions, libraries, *flags):
    """Applies a lock that links to stand-ins, as --reuse-system would."""
    system = []
    for component, (soname, content) in libraries.items():
        packages.write_files(user.home / "system", {soname: content})
        file = str(user.home / "system" / soname)
        system.append({"component": component, "file": file, "folder": "lib", "soname": soname})
    lock = {"schema": 1, "kind": "lock", "platform": platform, "arch": "x86_64", "archives": []}
    lock |= {"versions": versions, "system": system, "sonames": [file["soname"] for file in system]}
    (user.home / "gpuenv.lock").write_text(json.dumps(lock))
    return user.apply(*flags)["selftest"]


def use_mutant(monkeypatch, folder, right, wrong):
    """Makes the tests run a copy of gpuenv in which a piece of a built-in kernel is replaced."""
    program = Path(users.BINARY).read_bytes()
    assert right.encode() in program and len(wrong) <= len(right)
    mutant = folder / "mutant"
    mutant.write_bytes(program.replace(right.encode(), wrong.ljust(len(right)).encode()))
    mutant.chmod(0o755)
    monkeypatch.setattr(users, "BINARY", str(mutant))


def python_with_standin_torch(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    metadata = b"Metadata-Version: 2.1\nName: torch\nVersion: 2.1.2+cu118\n"
    files = {"torch.py": (packages.STANDIN / "torch.py").read_bytes()}
    files["torch-2.1.2+cu118.dist-info/METADATA"] = metadata
    packages.write_files(next((folder / "lib").glob("python*")) / "site-packages", files)
    return folder / "bin/python"
