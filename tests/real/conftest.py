"""The real tier's downloads are kept between runs, in GPUENV_TEST_CACHE."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import mirror
import pytest
from support.user import CACHE, User


class RealUser(User):
    def install(self, name, *request):
        """Plans, fills the mirror through the package clients, and applies."""
        lock = self.home / f"{name}.lock"
        self.run("plan", *request, "-o", lock)
        for package in mirror.locked_packages(lock):
            mirror.obtain(package, CACHE / "mirror")
        prefix = self.home / name
        self.run("apply", "--lock", lock, "--prefix", prefix)
        return prefix

    def python_report(self, python, script, prefix=None, driver=True):
        """Runs a script in bash, activated if there is a prefix, and reads its last line as JSON."""
        activate = 'source "$2/activate" && ' if prefix else ""
        command = ["bash", "-euc", activate + '"$0" -c "$1"', python, script, prefix or ""]
        env = self.env if driver else self.env | {"LD_LIBRARY_PATH": ""}
        result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout.splitlines()[-1])


@pytest.fixture(scope="session")
def real(standin_driver):
    (CACHE / "mirror").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE, prefix="home-") as home:
        user = RealUser(Path(home), standin_driver)
        user.env["GPUENV_MIRROR"] = str(CACHE / "mirror")
        yield user


@pytest.fixture(scope="session")
def python_with():
    """Makes a conda environment with conda-forge's Python and the given wheels."""

    def make(version, *wheels):
        env = CACHE / "pythons" / "-".join([version, "".join(c for c in wheels[0] if c.isalnum())])
        if not (env / "complete").exists():
            shutil.rmtree(env, ignore_errors=True)
            create = ["micromamba", "create", "-qy", "-r", CACHE / "mamba", "-c", "conda-forge"]
            subprocess.run([*create, "-p", env, f"python={version}", "pip"], check=True)
            install = [
                "-m",
                "pip",
                "install",
                "-q",
                "--no-cache-dir",
                "--no-compile",
                "--prefer-binary",
            ]
            subprocess.run([env / "bin/python", *install, *wheels], check=True)
            (env / "complete").touch()
        return env / "bin/python"

    return make


@pytest.fixture(scope="session")
def small_frameworks(python_with):
    wheels = ["jax[cuda12-local]==0.6.2", "cupy-cuda12x==13.6.0", "onnxruntime-gpu==1.23.2"]
    return python_with("3.12", *wheels, "ctranslate2==4.6.0", "setuptools<80")
