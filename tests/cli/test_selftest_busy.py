"""A GPU that cannot be had just now is no fault of the prefix."""

import pytest
from support.selftest import CHECKS, gpu_checks, with_gpu


@pytest.fixture
def gpu(site, computing_driver):
    return with_gpu(site, computing_driver)


def not_run(user):
    """Installs, and returns the reason that `selftest` gives for proving nothing on a GPU."""
    assert user.apply("tensorflow==2.4")["selftest"]["result"] == "incomplete"
    user.apply("tensorflow==2.4", "--require-gpu", exit=4)
    code, text = user.error("selftest", exit=4)
    assert code == "no_gpu"
    return text


@pytest.mark.parametrize(
    ("function", "code", "said"),
    [
        ("cuInit", 2, "memory is full"),
        ("cuInit", 46, "busy"),
        ("cuDevicePrimaryCtxRetain", 2, "memory is full"),
        ("cuDevicePrimaryCtxRetain", 46, "exclusive mode"),
        ("cuDevicePrimaryCtxRetain", 101, "exclusive mode"),
        ("cuDevicePrimaryCtxRetain", 808, "MPS"),
        ("cuMemAlloc_v2", 2, "memory is full"),
        ("cuModuleLoadData", 2, "memory is full"),
        ("cuLaunchKernel", 2, "memory is full"),
        ("cublasSgemm_v2", 3, "memory is full"),
        ("cudnnCreate", 2, "memory is full"),
        ("cudnnCreate", 4004, "memory is full"),
        ("cufftExecC2C", 2, "memory is full"),
        ("cusolverDnSpotrf", 2, "memory is full"),
        ("cusparseSpMV", 2, "memory is full"),
        ("curandGenerateUniform", 102, "memory is full"),
    ],
)
def test_a_busy_gpu_is_not_run(gpu, function, code, said):
    gpu.env["STANDIN_FAULT"] = f"{function}:{code}"
    reason = not_run(gpu)
    assert f"{function} gave error {code}" in reason and said in reason


def test_a_general_error_counts_as_busy_only_where_memory_is_short(gpu):
    gpu.env.update(STANDIN_FAULT="cudnnCreate:4", STANDIN_USE="n")
    assert "only 67 MB of the GPU's memory is free" in not_run(gpu)
    gpu.env["STANDIN_USE"] = "m"
    gpu.json("selftest", exit=1)
    gpu.env.update(STANDIN_FAULT="cublasSgemm_v2:wrong", STANDIN_USE="n")
    gpu.json("selftest", exit=1)


def test_a_free_gpu_beside_a_busy_one_is_proof(gpu):
    gpu.env.update(STANDIN_GPUS="Tesla V100:70,Tesla T4:75", STANDIN_USE="x-")
    report = gpu.apply("tensorflow==2.4", "--require-gpu")["selftest"]
    assert report["result"] == "incomplete"
    assert list(gpu_checks(report, "not_run")) == [f"{c} on GPU 0 (Tesla V100)" for c in CHECKS]
    assert list(gpu_checks(report, "passed")) == [f"{c} on GPU 1 (Tesla T4)" for c in CHECKS]
    said = gpu.run("apply", "--set", "A=1", "--prefix", gpu.prefix).stdout
    assert "Not run: kernel on GPU 0 (Tesla V100)" in said


@pytest.mark.parametrize("code", [3, 34, 999])
@pytest.mark.parametrize("absence", [{"STANDIN_GPUS": ""}, {"CUDA_VISIBLE_DEVICES": ""}])
def test_a_driver_that_does_not_start_is_no_fault_without_a_gpu(gpu, code, absence):
    gpu.env.update(absence, STANDIN_INIT=str(code))
    assert f"cuInit gave error {code}" in not_run(gpu)


def test_a_gpu_that_only_the_kernel_module_shows_keeps_it_a_fault(gpu):
    gpu.env.update(STANDIN_INIT="999", STANDIN_NVML="999")
    information = gpu.root / "proc/driver/nvidia/gpus/0000:01:00.0/information"
    information.parent.mkdir(parents=True)
    information.write_text("Model: Tesla V100\n")
    assert "nvidia_uvm" in gpu.apply("tensorflow==2.4", exit=1)["error"]["message"]


@pytest.mark.parametrize("code", ["", "3"])
def test_mig_with_no_instance_is_named(gpu, code):
    gpu.env.update(STANDIN_GPUS="NVIDIA A100:80", STANDIN_USE="g", STANDIN_INIT=code)
    reason = not_run(gpu)
    assert "MIG is on for GPU 0" in reason and "permissions" not in reason
    assert any("MIG is on" in problem for problem in gpu.json("probe")["problems"])

    gpu.env.update(STANDIN_USE="i", STANDIN_INIT="")
    assert gpu.json("selftest")["result"] == "passed"
    assert gpu.json("probe")["problems"] == []
