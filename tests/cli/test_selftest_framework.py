"""The framework check's verdicts, with a stand-in for PyTorch. tests/real runs real frameworks."""

import json

import pytest
from support import packages
from support.selftest import gpu_checks, python_with_standin_torch, with_gpu


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return python_with_standin_torch(tmp_path_factory.mktemp("venv"))


@pytest.fixture
def gpu(site, computing_driver):
    with_gpu(site, computing_driver).apply("torch==2.1.2", "--no-selftest")
    return site


NO_IMAGE = "CUDA error: no kernel image is available for execution on the device"


@pytest.mark.parametrize(
    ("fault", "status", "said"),
    [
        ("", "passed", "a kernel of its own, a matrix product and a convolution are right on cuda"),
        ("blind", "failed", "would run on the CPU"),
        ("kernel:wrong", "failed", "a kernel of its own is wrong"),
        ("matmul:wrong", "failed", "a matrix product is wrong"),
        ("conv2d:wrong", "failed", "a convolution is wrong"),
        ("conv2d:cpu", "failed", "fell back to cpu for a convolution"),
        (f"kernel:{NO_IMAGE}", "failed", f"a kernel of its own: RuntimeError: {NO_IMAGE}"),
        ("conv2d:cuDNN error: CUDNN_STATUS_NOT_INITIALIZED", "failed", "NOT_INITIALIZED"),
        ("kernel:CUDA error: out of memory", "not_run", "busy or full"),
        ("kernel:CUDA-capable device(s) is/are busy or unavailable", "not_run", "busy or full"),
        ("matmul:CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate", "not_run", "busy or full"),
    ],
)
def test_the_framework_itself_must_compute_on_the_gpu(gpu, python, fault, status, said):
    gpu.env["STANDIN_TORCH"] = fault
    report = gpu.json("selftest", "--python", python, exit=int(status == "failed"))
    assert said in gpu_checks(report, status)["torch"]


def test_a_general_error_on_a_gpu_that_is_nearly_full_is_not_run(gpu, python):
    gpu.env.update(STANDIN_USE="n", STANDIN_TORCH="conv2d:CUDNN_STATUS_NOT_INITIALIZED")
    assert list(gpu_checks(gpu.json("selftest", "--python", python), "not_run")) == ["torch"]
    gpu.env["STANDIN_TORCH"] = f"kernel:{NO_IMAGE}"
    gpu.json("selftest", "--python", python, exit=1)


def test_it_is_not_started_on_a_busy_gpu(gpu, python):
    gpu.env.update(STANDIN_USE="x", STANDIN_TORCH="kernel@0:wrong")
    assert (
        "busy" in gpu_checks(gpu.json("selftest", "--python", python, exit=4), "not_run")["torch"]
    )
    gpu.env["STANDIN_GPUS"] = "Tesla V100:70,Tesla V100:70"
    assert "torch" in gpu_checks(gpu.json("selftest", "--python", python), "passed")


@pytest.mark.parametrize(("visible", "number"), [(None, 2), ("2,1", 0)])
def test_it_is_tried_on_each_kind_of_gpu(gpu, python, visible, number):
    gpu.env["STANDIN_GPUS"] = "Tesla V100:70,Tesla V100:70,Tesla T4:75"
    gpu.env["STANDIN_TORCH"] = f"kernel@2:{NO_IMAGE}"
    gpu.env.update({"CUDA_VISIBLE_DEVICES": visible} if visible else {})
    report = gpu.json("selftest", "--python", python, exit=1)
    tried = [check["status"] for check in report["checks"] if check["name"].startswith("torch")]
    assert tried == (["passed", "failed"] if number else ["failed", "passed"])


@pytest.mark.parametrize(
    ("name", "variable", "greedy", "modest"),
    [
        ("jax", "XLA_PYTHON_CLIENT_PREALLOCATE", "true", "false"),
        ("tensorflow", "TF_FORCE_GPU_ALLOW_GROWTH", "false", "true"),
    ],
)
def test_no_framework_may_take_most_of_the_memory(gpu, python, name, variable, greedy, modest):
    """The stand-in only tells what it finds when it is imported."""
    module = f"import os\nraise ImportError('found ' + os.environ['{variable}'])\n"
    packages.write_files(gpu.home / "modules", {f"{name}.py": module.encode()})
    gpu.env.update({"PYTHONPATH": str(gpu.home / "modules"), variable: greedy})
    lock = json.loads((gpu.prefix / "gpuenv.lock").read_text())
    lock["frameworks"][0]["name"] = name
    (gpu.home / "gpuenv.lock").write_text(json.dumps(lock))
    gpu.apply("--no-selftest")
    report = gpu.json("selftest", "--python", python, exit=1)
    assert f"found {modest}" in gpu_checks(report, "failed")[name]
