"""The load and compile stages on real prefixes, and the declarations against real headers."""

import json
import subprocess
import tarfile
import zipfile

import mirror
import pytest
from support.user import CACHE, REPOSITORY

PREFIXES = {
    "10.1": ["tensorflow==2.3", "--driver", "450.80.02", "--gpu", "K80", "--gpu", "A100"],
    "11.0": ["tensorflow==2.4", "--driver", "450.80.02", "--gpu", "V100"],
    "11.8": ["cuda==11.8", "--with", "ptxas", "--gpu", "H100"],
    "12.5": ["tensorflow==2.18", "--gpu", "P100"],
    "13.0": ["cuda==13.0", "cudnn==9.12", "--with", "nvcc", "--gpu", "B200"],
    "rocm": ["rocm==6.3", "--gpu", "gfx90a"],
}
COMPILERS = {"13.0": {"nvrtc", "ptxas", "libdevice", "nvcc"}, "rocm": {"hiprtc"}}


@pytest.mark.parametrize("name", PREFIXES)
def test_load_and_compile_pass(real, name):
    prefix = real.install(f"selftest-{name}", *PREFIXES[name])
    checks = [
        c for c in real.json("selftest", "-p", prefix, exit=4)["checks"] if c["stage"] != "gpu"
    ]
    assert [check for check in checks if check["status"] != "passed"] == []
    compilers = {check["name"].split()[0] for check in checks if check["stage"] == "compile"}
    assert compilers == COMPILERS.get(name, {"nvrtc", "ptxas", "libdevice"})
    sonames = json.loads((prefix / "gpuenv.lock").read_text())["sonames"]
    assert {check["name"] for check in checks if check["stage"] == "load"} == set(sonames)


def test_a_missing_part_of_the_real_cudnn_fails(real):
    prefix = real.install("selftest-broken", *PREFIXES["11.0"])
    (prefix / "gpu/lib/libcudnn_adv_train.so.8").unlink()
    checks = real.json("selftest", "-p", prefix, exit=1)["checks"]
    assert "libcudnn_adv_train.so.8" in [
        check["name"] for check in checks if check["status"] == "failed"
    ]


def test_the_hand_written_ptx_assembles_from_kepler_to_blackwell(real):
    for version, gpu in (("11.8", "K40"), ("13.0", "RTX 5090")):
        prefix = real.install(f"ptxas-{version}", f"ptxas=={version}", "--gpu", gpu)
        check = real.json("selftest", "-p", prefix, "--no-gpu")["checks"][0]
        assert check["status"] == "passed" and "gpuenv's own PTX" in check["detail"]


def compile_check(*flags):
    command = ["g++", "-std=c++20", "-fsyntax-only", "-w", f"-I{REPOSITORY}/src", *map(str, flags)]
    subprocess.run([*command, REPOSITORY / "tests/abi/check.cpp"], check=True)


@pytest.fixture(scope="module")
def cuda_headers(real):
    return lambda version: real.install(f"headers-{version}", f"headers=={version}") / "gpu/include"


@pytest.mark.parametrize("version", ["12.1", "13.0"])
def test_the_cuda_declarations(cuda_headers, version):
    include = cuda_headers(version)
    compile_check("-DCHECK_CUDA", f"-I{include}", f"-I{include}/cccl")


@pytest.mark.parametrize(
    "spec",
    ["cudnn=7.6.5.32=hc0a50b0_1", "cudnn=8.0.5.39=ha5ca753_1", "nvidia-cudnn-cu12==9.3.0.75"],
)
def test_the_cudnn_declarations(cuda_headers, tmp_path, spec):
    archive = mirror.obtain(mirror.Package.parse(spec), CACHE / "mirror")
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            wheel.extractall(tmp_path, [name for name in wheel.namelist() if name.endswith(".h")])
    else:
        with tarfile.open(archive, "r|bz2") as tar:
            for member in tar:  # conda stores the smallest files first.
                if member.size > 10**7 and any(tmp_path.rglob("cudnn.h")):
                    break
                if member.isfile() and member.name.endswith(".h"):
                    tar.extract(member, tmp_path)
    include = next(tmp_path.rglob("cudnn.h")).parent
    compile_check("-DCHECK_CUDNN", f"-I{include}", f"-I{cuda_headers('12.1')}")


def test_the_hip_declarations(tmp_path):
    """Debian's headers, unpacked and not installed."""
    if subprocess.run(["apt-get", "download", "-qq", "libamdhip64-dev"], cwd=tmp_path).returncode:
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        subprocess.run(["apt-get", "download", "-qq", "libamdhip64-dev"], cwd=tmp_path, check=True)
    subprocess.run(["dpkg-deb", "-x", *tmp_path.glob("*.deb"), tmp_path], check=True)
    compile_check("-DCHECK_HIP", "-D__HIP_PLATFORM_AMD__", f"-I{tmp_path}/usr/include")


@pytest.mark.parametrize(
    ("python", "name"),
    [
        (("3.8", "tensorflow==2.4.4", "protobuf<3.21"), "tensorflow"),
        (("3.11", "tensorflow==2.18.1"), "tensorflow"),
        (None, "jax"),
        (None, "onnxruntime-gpu"),
    ],
)
def test_the_framework_script_is_right_on_the_cpu_and_notices_it(
    python_with, small_frameworks, python, name
):
    def verdict(kind):
        script = REPOSITORY / "src/selftest/framework_check.py"
        command = [python_with(*python) if python else small_frameworks, script, name, kind]
        env = {"CUDA_VISIBLE_DEVICES": ""}
        return subprocess.check_output(command, env=env, text=True).splitlines()[-1].split("\t")[0]

    assert (verdict("cpu"), verdict("gpu")) == ("passed", "failed")
