"""What one wheel brings serves the other frameworks of its environment."""

import json
import subprocess
import sys

import pytest
from support import packages
from support.gpu_code import Venv
from support.user import REPOSITORY
from support.wheels import add_wheel

A100 = ["--driver", "580.65.06", "--gpu", "A100"]
PAIR = ["torch==2.5.1", "ctranslate2==4.6.0", *A100]
NVIDIA = {
    "nvidia-cuda-runtime-cu12": ("12.4.127", "nvidia/cuda_runtime/lib/libcudart.so.12"),
    "nvidia-cublas-cu12": ("12.4.5.8", "nvidia/cublas/lib/libcublas.so.12"),
    "nvidia-cudnn-cu12": ("9.1.0.70", "nvidia/cudnn/lib/libcudnn.so.9"),
}
LOAD = "import ctypes; ctypes.CDLL('libcudnn.so.9'); print(open('/proc/self/maps').read())"


def install_nvidia(venv, *names):
    """Stand-ins, where NVIDIA's wheels put their libraries."""
    for name in names or NVIDIA:
        version, path = NVIDIA[name]
        venv.install(name, version, {path: packages.library(path.split("/")[-1], version)})


def actions(plan):
    return {step["name"]: step["action"] for step in plan["libraries"]}


def statuses(report):
    return {c["name"]: c["status"] for c in report["checks"] if c["stage"] == "load"}


def loaded(user):
    return user.run("run", "--prefix", user.prefix, "--", sys.executable, "-c", LOAD).stdout


@pytest.fixture
def venv(user):
    return Venv(user.home / "venv")


def test_torchs_libraries_serve_all(user):
    request = ["torch==2.8", "faster-whisper", "onnxruntime-gpu", *A100]
    plan = user.json("plan", *request)
    assert plan["archives"] == [] and set(actions(plan).values()) == {"wheel"}
    assert (plan["versions"]["cuda"], plan["versions"]["cudnn"]) == ("12.8", "9.10")
    assert {"libcublas.so.12", "libcudnn.so.9"} <= {file["soname"] for file in plan["borrowed"]}
    assert json.loads((user.home / "gpuenv.lock").read_text())["schema"] == 2

    own = user.json("plan", *request, "--own-libraries")
    assert actions(own)["cublas"] == "install" and "borrowed" not in own
    assert json.loads((user.home / "gpuenv.lock").read_text())["schema"] == 1


def test_the_prefix_holds_what_the_wheel_lacks(user):
    jax = actions(user.json("plan", "torch==2.8", "jax==0.6.2", *A100))
    assert (jax["cusolver"], jax["libdevice"], jax["ptxas"]) == ("wheel", "install", "install")
    # This one opens cuDNN 8, which loads cuBLAS in turn.
    older = user.json("plan", "torch==2.5.1", "ctranslate2==4.4.0", *A100)
    assert {"libcudnn.so.8", "libcublas.so.12"} <= set(older["sonames"]) and older["library_path"]
    # This torch keeps its libraries to itself.
    bundled = user.json("plan", "torch==2.1.2+cu118", "onnxruntime-gpu==1.16", *A100)
    assert actions(bundled)["cublas"] == "install" and "borrowed" not in bundled


def test_they_load_once_pip_has_brought_them(user, venv):
    report = user.apply(*PAIR, "--python", venv.folder)
    assert report["warnings"] == [] and statuses(report["selftest"])["libcudnn.so.9"] == "not_run"
    install_nvidia(venv)
    assert str(venv.site / "nvidia/cudnn/lib") in loaded(user)
    checks = statuses(user.json("selftest", "--no-gpu", "--prefix", user.prefix))
    assert checks == {"libcublas.so.12": "passed", "libcudnn.so.9": "passed"}
    assert user.apply()["changes"] == []

    (venv.site / NVIDIA["nvidia-cudnn-cu12"][1]).write_bytes(b"cut")
    report = user.json("selftest", "--no-gpu", "--prefix", user.prefix, exit=1)
    assert statuses(report)["libcudnn.so.9"] == "failed"
    user.json("remove", "--prefix", user.prefix)
    assert not (user.prefix / ".gpuenv").exists() and (venv.site / "nvidia/cublas").exists()


def test_without_a_python_apply_says_what_to_do(user, venv):
    (warning,) = user.apply(*PAIR)["warnings"]
    assert warning["code"] == "no_python" and "--own-libraries" in warning["message"]
    assert "no Python is known" in user.run("status", "--prefix", user.prefix).stdout
    (user.prefix / ".gpuenv/packages").write_text("mine")
    install_nvidia(venv)
    report = user.apply(*PAIR, "--python", venv.folder)
    assert not report["changed"] and statuses(report["selftest"])["libcudnn.so.9"] == "passed"
    assert (user.prefix / ".gpuenv/packages.~1~").read_text() == "mine"
    assert str(venv.site) in loaded(user)


def test_a_prefix_that_is_the_environment_can_be_moved(user, venv):
    install_nvidia(venv)
    user.prefix = venv.folder
    user.apply(*PAIR)
    user.prefix = venv.folder.rename(user.home / "moved")
    user.apply()
    assert str(user.prefix / "lib") in loaded(user)


def test_install_framework_imports_with_them(user):
    wheels = user.home / "wheels"
    wheels.mkdir()
    add_wheel(wheels, "torch", "2.5.1")
    add_wheel(wheels, "ctranslate2", "4.6.0", LOAD)
    user.env.update(PIP_NO_INDEX="1", PIP_FIND_LINKS=str(wheels))
    subprocess.run([sys.executable, "-m", "venv", user.prefix], check=True)
    (site,) = user.prefix.glob("lib/*/site-packages")
    library = packages.library("libcudnn.so.9", "9.1.0")
    packages.write_files(site, {NVIDIA["nvidia-cudnn-cu12"][1]: library})
    assert user.apply(*PAIR, "--install-framework")["python"]["imported"] == [
        "torch",
        "ctranslate2",
    ]


def test_installed_wheels_serve_only_if_they_have_all_and_run(user, venv):
    venv.install("ctranslate2", "4.6.0", {})
    request = ["plan", "--python", venv.folder]
    install_nvidia(venv, "nvidia-cuda-runtime-cu12", "nvidia-cublas-cu12")
    assert actions(user.json(*request, *A100))["cublas"] == "install"
    install_nvidia(venv, "nvidia-cudnn-cu12")
    plan = user.json(*request, *A100)
    assert plan["archives"] == [] and plan["versions"]["cuda"].startswith("12.4")
    assert plan["min_driver"].startswith("525")
    # CUDA 12.4 has no code for this GPU.
    newer = user.json(*request, "--driver", "580.65.06", "--gpu", "B200")
    assert actions(newer)["cublas"] == "install"


def test_an_installed_torch_lends_only_what_it_has_really_brought(user, venv):
    venv.install("torch", "2.5.1+cu124", {})
    venv.install("ctranslate2", "4.6.0", {})
    assert actions(user.json("plan", "--python", venv.folder, *A100))["cublas"] == "install"


@pytest.mark.parametrize("folder", ["../lib", "/usr/lib", "a:/tmp", "$ORIGIN"])
def test_a_lock_cannot_put_another_folder_on_the_path(user, folder):
    user.json("plan", *PAIR)
    lock = user.home / "gpuenv.lock"
    lock.write_text(lock.read_text().replace("nvidia/cublas/lib", folder))
    code, text = user.error("apply", "--prefix", user.prefix, exit=2)
    assert code == "bad_lock" and "borrowed[0].folder" in text


def test_the_saved_lock_of_schema_2_opens_whole(user, venv):
    saved = REPOSITORY / "tests/fixtures/lock-2/borrowing.lock"
    install_nvidia(venv)
    user.prefix = venv.folder
    user.apply("--lock", saved)
    assert (user.prefix / "gpu/gpuenv.lock").read_text() == saved.read_text()
    assert str(venv.site) in loaded(user)


def test_a_lock_is_pointed_at_a_python_as_the_doctor_says(user, venv):
    user.apply(*PAIR)
    (cause, *_) = user.json("doctor", "--prefix", user.prefix, *A100, exit=1)["findings"]
    assert cause["code"] == "borrowed_missing" and "--lock" in cause["fix"]
    install_nvidia(venv)
    venv.install("torch", "2.4.0+cu121", {})
    report = user.apply("--lock", user.prefix / "gpuenv.lock", "--python", venv.folder)
    assert not report["changed"] and str(venv.site) in loaded(user)
    assert "has torch 2.4.0+cu121" in report["selftest"]["checks"][0]["detail"]
