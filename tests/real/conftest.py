"""The real tier's downloads are kept between runs, in GPUENV_TEST_CACHE."""

import json
import platform
import shutil
import subprocess
import tempfile
import zlib
from pathlib import Path

import mirror
import pytest
from support.user import CACHE, REPOSITORY, User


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


def made_once(folder, *commands):
    if not (folder / "complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        for command in commands:
            subprocess.run(command, check=True)
        (folder / "complete").touch()
    return folder


def create(env, *packages):
    options = ["-qy", "-r", CACHE / "mamba", "-c", "conda-forge"]
    return ["micromamba", "create", *options, "-p", env, *packages]


@pytest.fixture(scope="session")
def conda_tool():
    """Returns an environment with a package of conda-forge's."""

    def make(package):
        env = CACHE / "tools" / package.replace("=", "-")
        return made_once(env, create(env, package))

    return make


@pytest.fixture(scope="session")
def python_with():
    """Makes a conda environment with conda-forge's Python and the given wheels."""

    def make(version, *wheels):
        env = CACHE / "pythons" / "-".join([version, "".join(c for c in wheels[0] if c.isalnum())])
        options = ["-q", "--no-cache-dir", "--no-compile", "--prefer-binary"]
        install = [env / "bin/python", "-m", "pip", "install", *options, *wheels]
        return made_once(env, create(env, f"python={version}", "pip"), install) / "bin/python"

    return make


@pytest.fixture(scope="session")
def portable():
    """It compiles gpuenv again, so a test that takes it is `slow`."""
    subprocess.run([REPOSITORY / "packaging/build", "portable"], check=True)
    return REPOSITORY / "build/packages"


@pytest.fixture(scope="session")
def deb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    subprocess.run([REPOSITORY / "packaging/build", "deb", folder], check=True)
    return next(folder.glob("*.deb"))


@pytest.fixture(scope="session")
def debian(deb):
    """A minimal root of this machine's release, with what the .deb depends on."""
    depends = subprocess.check_output(["dpkg-deb", "-f", deb, "Depends"], text=True)
    packages = ",".join(item.split()[0] for item in depends.split(","))
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    root = CACHE / f"{release}-{zlib.crc32(packages.encode()):x}"
    return made_once(
        root, ["mmdebstrap", "--quiet", "--variant=apt", f"--include={packages}", release, root]
    )


@pytest.fixture(scope="session")
def small_frameworks(python_with):
    wheels = ["jax[cuda12-local]==0.6.2", "cupy-cuda12x==13.6.0", "onnxruntime-gpu==1.23.2"]
    return python_with("3.12", *wheels, "ctranslate2==4.6.0", "setuptools<80")
