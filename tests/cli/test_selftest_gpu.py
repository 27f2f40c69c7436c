"""The GPU stage's logic, driven by stand-ins for the driver and the libraries."""

import json
import subprocess
import sys

import pytest
from support import packages
from support.user import snapshot

CHECKS = ["kernel", "cublas", "cudnn", "cufft", "cusolver", "cusparse", "curand"]


@pytest.fixture
def gpu(site, computing_driver):
    site.env["LD_LIBRARY_PATH"] = str(computing_driver)
    site.env["GPUENV_PREFIX"] = str(site.prefix)
    site.give_gpus("515.43.04", 11070, "Tesla V100:70")
    site.apply("tensorflow==2.4", "--no-selftest")
    return site


def gpu_checks(report, status):
    checks = [c for c in report["checks"] if c["stage"] == "gpu" and c["status"] == status]
    return {check["name"]: check["detail"] for check in checks}


def test_right_numbers_pass_on_every_device(gpu):
    gpu.give_gpus("515.43.04", 11070, "Tesla V100:70,NVIDIA H100:90")
    report = gpu.json("selftest")
    assert report["result"] == "passed"
    devices = ["GPU 0 (Tesla V100)", "GPU 1 (NVIDIA H100)"]
    assert list(gpu_checks(report, "passed")) == [f"{c} on {d}" for d in devices for c in CHECKS]
    assert gpu.apply("--require-gpu")["selftest"]["result"] == "passed"
    assert gpu.json("selftest", "--no-gpu")["result"] == "incomplete"


@pytest.mark.parametrize("fault", ["wrong", "crash", "13"])
@pytest.mark.parametrize(
    ("check", "function"),
    zip(
        CHECKS,
        [
            "cuLaunchKernel",
            "cublasSgemm_v2",
            "cudnnConvolutionForward",
            "cufftExecC2C",
            "cusolverDnSpotrf",
            "cusparseSpMV",
            "curandGenerateUniform",
        ],
    ),
)
def test_a_fault_fails_its_own_check(gpu, check, function, fault):
    gpu.env["STANDIN_FAULT"] = f"{function}:{fault}"
    ((name, detail),) = gpu_checks(gpu.json("selftest", exit=1), "failed").items()
    assert name.startswith(f"{check} on GPU 0")
    assert {"wrong": "wrong result", "crash": "crashed", "13": f"{function} gave error 13"}[
        fault
    ] in detail


@pytest.mark.parametrize(
    ("function", "code", "said"),
    [
        ("cuInit", 34, "stub"),
        ("cuInit", 35, "too old"),
        ("cuInit", 100, "although NVML does"),
        ("cuInit", 802, "fabric manager"),
        ("cuInit", 803, "does not match the kernel module"),
        ("cuInit", 804, "forward-compatibility"),
        ("cuInit", 999, "nvidia_uvm"),
        ("cuModuleLoadData", 209, "no code for this GPU"),
        ("cuModuleLoadData", 222, "cannot compile this PTX"),
        ("cuDevicePrimaryCtxRetain", 46, "busy"),
        ("cuMemAlloc_v2", 2, "memory is full"),
    ],
)
def test_a_driver_error_is_named_with_its_cause(gpu, function, code, said):
    gpu.env["STANDIN_FAULT"] = f"{function}:{code}"
    report = gpu.json("selftest", exit=1)
    (detail,) = gpu_checks(report, "failed").values()
    assert f"{function} gave error {code}" in detail and said in detail
    assert gpu_checks(report, "passed") == {}


@pytest.mark.parametrize("function", ["cuInit", "cudnnCreate"])
def test_a_hang_is_cut_short(gpu, function):
    gpu.env.update(STANDIN_FAULT=f"{function}:hang", GPUENV_SELFTEST_TIMEOUT="2")
    (detail,) = gpu_checks(gpu.json("selftest", exit=1), "failed").values()
    assert "no answer in time" in detail


def test_hidden_gpus_are_no_fault(gpu):
    gpu.env.update(STANDIN_FAULT="cuInit:100", CUDA_VISIBLE_DEVICES="")
    assert list(gpu_checks(gpu.json("selftest", exit=4), "not_run")) == CHECKS


def test_a_failed_check_leaves_the_earlier_generation(gpu):
    before = snapshot(gpu.prefix)
    gpu.env["STANDIN_FAULT"] = "cufftExecC2C:wrong"
    assert "cufft on GPU 0" in gpu.apply("tensorflow==2.3", exit=1)["error"]["message"]
    assert snapshot(gpu.prefix) == before


def test_without_a_gpu_apply_says_what_is_unproved(site):
    said = site.run("apply", "tensorflow==2.4", "--prefix", site.prefix).stdout
    assert "Not proved: that it computes on a GPU" in said
    assert f"gpuenv selftest --prefix {site.prefix}" in said


def linked_lock(user, platform, versions, libraries):
    """Applies a lock that links to stand-ins, as --reuse-system would."""
    system = []
    for component, (soname, content) in libraries.items():
        packages.write_files(user.home / "system", {soname: content})
        file = str(user.home / "system" / soname)
        system.append({"component": component, "file": file, "folder": "lib", "soname": soname})
    lock = {"schema": 1, "kind": "lock", "platform": platform, "arch": "x86_64", "archives": []}
    lock |= {"versions": versions, "system": system, "sonames": [file["soname"] for file in system]}
    (user.home / "gpuenv.lock").write_text(json.dumps(lock))
    return user.apply()["selftest"]


@pytest.mark.parametrize(
    ("nvrtc", "driver", "origin"),
    [
        ("11.8", 11080, "NVRTC's PTX"),
        ("11.8", 11020, "NVRTC's cubin"),
        ("11.0", 10020, "own PTX"),
        (None, 13000, "own PTX"),
    ],
)
def test_the_driver_gets_code_that_it_can_read(gpu, nvrtc, driver, origin):
    gpu.env["STANDIN_CUDA"] = str(driver)
    libraries = (
        {"nvrtc": ("libnvrtc.so.11.2", packages.library("libnvrtc.so.11.2", nvrtc))}
        if nvrtc
        else {}
    )
    report = linked_lock(gpu, "cuda", {"cuda": nvrtc or "13.0"}, libraries)
    assert origin in gpu_checks(report, "passed")["kernel on GPU 0 (Tesla V100)"]


def test_hip_and_the_rocm_libraries(gpu):
    names = ["hiprtc", "rocblas", "MIOpen", "hipfft", "hipsolver", "hipsparse", "hiprand"]
    libraries = {
        name.lower(): (f"lib{name}.so.1", packages.library(f"lib{name}.so.1", "1"))
        for name in names
    }
    hip = packages.compile_shared(packages.STANDIN / "runtime.cpp", "-Wl,-soname,libamdhip64.so.6")
    libraries["hip"] = ("libamdhip64.so.6", hip)
    assert linked_lock(gpu, "rocm", {"rocm": "6.3"}, libraries)["result"] == "incomplete"
    gpu.env["STANDIN_AMD"] = "MI210"
    report = gpu.json("selftest")
    assert report["result"] == "passed" and len(gpu_checks(report, "passed")) == 7
    gpu.env["STANDIN_FAULT"] = "cublasSgemm_v2:wrong"  # rocblas_sgemm is the same function.
    assert list(gpu_checks(gpu.json("selftest", exit=1), "failed")) == ["rocblas on GPU 0 (MI210)"]


STANDIN_TORCH = """
class cuda:
    device_count = staticmethod(lambda: {count})
class tensor:
    def __init__(self, rows, device): self.rows, self.device = rows, {device!r}
    def tolist(self): return self.rows
    def __matmul__(self, other):
        columns = list(zip(*other.rows))
        return tensor([[{offset} + sum(a * b for a, b in zip(r, c)) for c in columns] for r in self.rows], "")
"""


@pytest.mark.parametrize(
    ("count", "device", "offset", "status", "said"),
    [
        (1, "cuda:0", 0, "passed", "on cuda:0"),
        (0, "cuda:0", 0, "failed", "would run on the CPU"),
        (1, "cpu", 0, "failed", "fell back to cpu"),
        (1, "cuda:0", 1, "failed", "product is wrong"),
    ],
)
def test_the_framework_itself_must_compute_on_the_gpu(gpu, count, device, offset, status, said):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", gpu.home / "venv"], check=True)
    module = next((gpu.home / "venv/lib").glob("python*")) / "site-packages/torch.py"
    module.write_text(STANDIN_TORCH.format(count=count, device=device, offset=offset))
    gpu.apply("torch==2.1.2")
    report = gpu.json("selftest", "--python", "venv", exit=0 if status == "passed" else 1)
    assert said in gpu_checks(report, status)["torch"]
