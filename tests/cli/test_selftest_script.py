"""tests/gpu itself, over the stand-in driver, stand-in libraries and a stand-in nvidia-smi."""

import shutil
import subprocess

import pytest
from support import packages
from support.selftest import python_with_standin_torch, with_gpu
from support.user import BINARY, REPOSITORY

STEPS = [
    "probe",
    "kernel",
    "wrong_answer",
    "wrong_lock",
    "libraries",
    "doctor",
    "run_gpus",
    "frameworks",
]
NVIDIA_SMI = b"""#!/bin/sh
case $1 in *compute_cap) [ -z "$OLD_SMI" ] || exit 2; fields=1-4 ;; *) fields=1-3 ;; esac
printf "$SMI" | cut -d, -f$fields
"""
SMI = "450.80.02, Tesla V100, 16384, 7.0\\n450.80.02, Tesla T4, 16384, 7.5\\n"


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """What is carried to the other machine, and that machine's programs and toolkit."""
    folder = tmp_path_factory.mktemp("checkout")
    for source, target in ((REPOSITORY / "tests/gpu", "tests/gpu"), (BINARY, "build/gpu/gpuenv")):
        (folder / target).parent.mkdir(parents=True)
        shutil.copy(source, folder / target)
    libraries = packages.libraries(packages.TOOLKITS["11.0.3"]) | packages.cudnn("8.0.5", 11000)
    banner = '-DBANNER="NCCL version 2.21.5+cuda11.0"'
    libraries["libnccl.so.2"] = packages.library("libnccl.so.2", "2.21.5", banner)
    files = packages.under("cuda/lib64", libraries) | {"bin/nvidia-smi": NVIDIA_SMI}
    packages.write_files(folder, files | {"cuda/nvvm/libdevice/libdevice.10.bc": packages.BITCODE})
    (folder / "bin/nvidia-smi").chmod(0o755)
    python_with_standin_torch(folder / "venv")
    return folder


@pytest.fixture
def borrowed(user, computing_driver, checkout):
    with_gpu(user, computing_driver).give_gpus("450.80.02", 11000, "Tesla V100:70,Tesla T4:75")
    del user.env["GPUENV_PREFIX"]
    user.env.update(
        PATH=f"{checkout}/bin:/usr/bin:/bin",
        GPUENV_PROBE_ROOT="/",
        CUDA_HOME=f"{checkout}/cuda",
        GPUENV_TEST_PYTHON=f"{checkout}/venv/bin/python",
        OUT=str(user.home / "out"),
        SMI=SMI,
    )

    def run(exit, **settings):
        """Returns the detail of each step that has not passed."""
        script, env = checkout / "tests/gpu", user.env | settings
        result = subprocess.run([script], env=env, capture_output=True, text=True, timeout=600)
        (report,) = (user.home / "out").iterdir()
        text = report.read_text()
        assert result.returncode == exit, text
        rows = dict(line.split(None, 1) for line in text.split("\n\n")[1].splitlines())
        assert list(rows) == STEPS
        return {step: row for step, row in rows.items() if not row.startswith("passed")}

    return run


def test_a_sound_machine_passes_every_step(borrowed, user):
    assert borrowed(0, STANDIN_USE="p-") == {}
    report = (user.home / "out/gpu-report.txt").read_text()
    for said in (
        ": passed\n",
        "with cuda cudnn nccl:",
        "nccl on GPUs 0 and 1",
        "GPU 1 is idle",
        "agrees: torch",
        "wrong result",
    ):
        assert said in report


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("450.80.02", "450.80.2", "the driver"),
        ("T4", "P4", "says Tesla T4, nvidia-smi Tesla P4"),
        ("16384, 7.5", "15360, 7.5", "16384 MiB"),
        ("7.5", "8.6", "sm_86"),
        ("450.80.02, Tesla T4, 16384, 7.5\\n", "", "the number of GPUs"),
    ],
)
def test_the_probe_must_agree_with_nvidia_smi(borrowed, right, wrong, said):
    rows = borrowed(1, SMI=SMI.replace(right, wrong), STANDIN_USE="xx")
    assert rows["probe"].startswith("failed") and said in rows["probe"]


def test_each_fault_fails_its_own_step(borrowed):
    rows = borrowed(1, STANDIN_FAULT="cufftExecC2C:wrong", STANDIN_TORCH="conv2d:cpu", OLD_SMI="1")
    assert list(rows) == ["libraries", "frameworks"]
    assert "cufft on GPU 0" in rows["libraries"] and "fell back" in rows["frameworks"]


def test_what_is_missing_or_busy_is_not_run(borrowed):
    rows = borrowed(0, CUDA_HOME="", GPUENV_TEST_PYTHON="/nowhere", STANDIN_USE="pp")
    assert list(rows) == ["libraries", "run_gpus", "frameworks"]
    assert all(row.startswith("not run") for row in rows.values())
    assert borrowed(4, STANDIN_USE="xx")["kernel"].startswith("not run")


def test_a_hang_cannot_outlast_the_time(borrowed):
    rows = borrowed(1, STANDIN_FAULT="cuLaunchKernel:hang", GPUENV_TEST_SECONDS="3")
    assert "the time ran out" in rows["kernel"] and "the time ran out" in rows["frameworks"]
