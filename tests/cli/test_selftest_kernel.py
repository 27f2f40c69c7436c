"""The stand-in driver executes the PTX that it is given, so a wrong kernel or launch fails."""

import pytest
from support.selftest import gpu_checks, linked_lock, use_mutant, with_gpu


@pytest.fixture
def gpu(user, computing_driver):
    linked_lock(with_gpu(user, computing_driver), "cuda", {}, {}, "--no-selftest")
    return user


def failure(user):
    (detail,) = gpu_checks(user.json("selftest", exit=1), "failed").values()
    return detail


def test_the_built_in_ptx_is_right(gpu):
    (detail,) = gpu_checks(gpu.json("selftest"), "passed").values()
    assert "gpuenv's own PTX" in detail


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("0f40000000", "0f40400000", "wrong result"),
        ("%block, %width, %thread;\n  ld", "%thread, %width, %block;\n  ld", "wrong result"),
        ("%width, %ntid.x", "%width, %ntid.y", "wrong result"),
        ("setp.ge.s32", "setp.gt.s32", "element 1000"),
        ("@%beyond bra DONE;", "", "element 1000"),
        ("st.global.f32 [%to], %value;", "", "element 0"),
        ("%from, [x]", "%from, [y]", "wrong result"),
        ("add.u64 %to, %to, %offset;", "", "wrong result"),
        ("%offset, %i, 4", "%offset, %i, 8", "error 700"),
        ("%offset, %i, 4", "%offset, %i, 2", "error 716"),
        ("mov.u32 %thread, %tid.x;", "", "error 719"),
        ("mul.wide.s32", "mul.lo.s32", "error 719"),
        ("%value, %index;\n  .reg", "%value;\n  .reg", "error 218"),
        ("fma.rn.f32", "fmx.rn.f32", "error 218"),
        ("DONE:", "DUNE:", "error 218"),
        (".entry gpuenv_kernel", ".entry another_name", "error 500"),
        (".target sm_30", ".target sm_80", "error 209"),
        (".version 6.0", ".version 8.0", "error 222"),
    ],
)
def test_a_wrong_kernel_fails(gpu, monkeypatch, right, wrong, said):
    use_mutant(monkeypatch, gpu.home, right, wrong)
    assert said in failure(gpu)


@pytest.mark.parametrize(
    ("launch", "said"),
    [
        ("blocks=7", "element 896"),
        ("threads=64", "element 512"),
        ("threads=2048", "cuLaunchKernel gave error 1"),
        ("swapped", "element 0"),
        ("sideways", "element 128"),
    ],
)
def test_a_wrong_launch_fails(gpu, launch, said):
    gpu.env["STANDIN_LAUNCH"] = launch
    assert said in failure(gpu)
