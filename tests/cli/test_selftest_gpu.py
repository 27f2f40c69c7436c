"""The GPU stage's logic, driven by stand-ins for the driver and the libraries."""

import pytest
from support import packages
from support.selftest import CHECKS, gpu_checks, linked_lock, with_gpu
from support.user import snapshot


@pytest.fixture
def gpu(site, computing_driver):
    with_gpu(site, computing_driver).apply("tensorflow==2.4", "--no-selftest")
    return site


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
    hip = packages.driver_library("libamdhip64.so.6", "runtime.cpp")
    libraries["hip"] = ("libamdhip64.so.6", hip)
    gpu.env["STANDIN_GPUS"] = ""
    assert linked_lock(gpu, "rocm", {"rocm": "6.3"}, libraries)["result"] == "incomplete"
    gpu.env["STANDIN_AMD"] = "MI210"
    report = gpu.json("selftest")
    assert report["result"] == "passed" and len(gpu_checks(report, "passed")) == 7
    gpu.env["STANDIN_FAULT"] = "cublasSgemm_v2:wrong"  # rocblas_sgemm is the same function.
    assert list(gpu_checks(gpu.json("selftest", exit=1), "failed")) == ["rocblas on GPU 0 (MI210)"]


@pytest.fixture
def nccl(gpu):
    gpu.give_gpus("550.54.14", 12040, ",".join(["NVIDIA A100:80"] * 3))
    library = packages.library("libnccl.so.2", "2.21.5")
    linked_lock(gpu, "cuda", {"nccl": "2.21.5"}, {"nccl": ("libnccl.so.2", library)})
    return gpu


@pytest.mark.parametrize(
    ("settings", "name", "said"),
    [
        ({}, "nccl on GPUs 0, 1 and 2", "over 3 GPUs is right"),
        ({"CUDA_VISIBLE_DEVICES": "2,0"}, "nccl on GPUs 0 and 1", "over 2 GPUs is right"),
        ({"STANDIN_USE": "-x-"}, "nccl on GPUs 0 and 2", "over 2 GPUs is right"),
        ({"STANDIN_USE": "fx-"}, "nccl on GPU 2", "no link was tried"),
    ],
)
def test_nccl_sums_over_the_gpus_that_are_visible_and_free(nccl, settings, name, said):
    nccl.env.update(settings)
    assert said in gpu_checks(nccl.json("selftest"), "passed")[name]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("ncclGroupEnd:wrong", "wrong result"),
        ("ncclCommInitAll:2", "NCCL_DEBUG=WARN"),  # For NCCL, 2 is no lack of memory.
        ("ncclGroupEnd:crash", "crashed"),
    ],
)
def test_a_faulty_all_reduce_fails(nccl, fault, said):
    nccl.env["STANDIN_FAULT"] = fault
    ((name, detail),) = gpu_checks(nccl.json("selftest", exit=1), "failed").items()
    assert name.startswith("nccl on") and said in detail


def test_nccl_is_not_run_without_a_gpu_or_its_memory(nccl):
    nccl.env.update(STANDIN_FAULT="ncclCommInitAll:1", STANDIN_USE="--n")
    (detail,) = gpu_checks(nccl.json("selftest"), "not_run").values()
    assert "memory is free" in detail
    nccl.env["STANDIN_GPUS"] = ""
    assert list(gpu_checks(nccl.json("selftest", exit=4), "not_run")) == ["kernel", "nccl"]
