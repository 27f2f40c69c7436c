"""Plans for programs and packages that the matrix has no row for."""

import struct

import pytest
from support.elf import elf, fatbin, library, offload_bundle, write
from support.gpu_code import Venv, cubin, cubin_fatbin, gpu_wheel

BLAS_12 = ["libcudart.so.12", "libcublas.so.12"]


def module(needs=BLAS_12, native=(70, 80), cuda="12.1", name="k.so", **options):
    return elf(name, needs=needs, sections=cubin_fatbin(cubin(cuda), native=native), **options)


def on(gpu="A100", driver="580.65.06"):
    return "--no-lock", "--driver", driver, "--gpu", gpu


def actions(plan):
    return {step["name"]: step["action"] for step in plan["libraries"]}


def warning(plan, code):
    return "\n".join(each["message"] for each in plan["warnings"] if each["code"] == code)


@pytest.fixture
def venv(user):
    return Venv(user.home / "venv")


def install_nvidia(venv, package, version, soname, needs=()):
    folder = package.removeprefix("nvidia-").removesuffix("-cu12").replace("-", "_")
    venv.install(package, version, {f"nvidia/{folder}/lib/{soname}": elf(soname, needs=needs)})


def install_torch(venv, version, cuda, native=(80, 90)):
    files = {
        "torch/lib/libtorch_cuda.so": module(native=native, cuda=cuda),
        "torch/version.py": f"cuda = '{cuda}'\n",
    }
    venv.install("torch", version, files, ["nvidia-cuda-runtime-cu12", "nvidia-cublas-cu12"])
    install_nvidia(venv, "nvidia-cuda-runtime-cu12", f"{cuda}.90", "libcudart.so.12")
    install_nvidia(venv, "nvidia-cublas-cu12", f"{cuda}.4.1", "libcublas.so.12")


def test_a_program_gets_only_what_it_loads(user):
    path = write(user.home / "solver", module())
    plan = user.json("plan", "--binary", path, *on())
    assert actions(plan) == {"cudart": "install", "cublas": "install", "nvrtc": "install"}
    assert plan["versions"] == {"cuda": "12.1.1"}
    text = user.run("plan", "--binary", path, *on()).stdout
    assert text.startswith("solver on CUDA 12.1.1\n")
    assert "pip" not in text


def test_several_binaries_share_one_toolkit_or_clash(user):
    a = write(user.home / "a/run", module())
    b = write(user.home / "b/run", module(["libcufft.so.11", "libcudart.so.12"], cuda="12.4"))
    plan = user.json("plan", "--binary", a, "--binary", b, *on())
    assert plan["versions"]["cuda"] == "12.4.1"
    assert {"cublas", "cufft"} <= set(actions(plan))
    old = write(user.home / "old", module(["libcudart.so.11.0"], cuda="11.8"))
    code, text = user.error("plan", "--binary", a, "--binary", old, *on(), exit=3)
    assert code == "clash"
    assert "old needs CUDA >=11.8,<12" in text


@pytest.mark.parametrize(
    ("machine", "code", "text"),
    [
        (on("H100"), "gpu_too_new", "solver has no code for the H100"),
        (on("P100"), "gpu_too_old", "built for compute capability 7.0 and 8.0"),
        (on(driver="470.57.02"), "driver_too_old", "solver needs CUDA 12.1"),
        (on("MI250X"), "wrong_platform", "solver is for NVIDIA GPUs"),
    ],
)
def test_a_refusal_names_the_fact_and_no_command_that_cannot_work(user, machine, code, text):
    found, message = user.error(
        "plan", "--binary", write(user.home / "solver", module()), *machine, exit=3
    )
    assert found == code
    assert text in message
    assert "gpuenv plan solver" not in message


def test_advice_about_a_framework_stays_beside_a_program(user):
    path = write(user.home / "solver", module())
    text = user.error("plan", "tensorflow==2.4", "--binary", path, *on(), exit=3)[1]
    commands = [line.partition("gpuenv plan ")[2] for line in text.splitlines()]
    assert any(command.startswith("tensorflow==") for command in commands)
    assert all(command.endswith(f"--binary {path}") for command in commands if command)


def test_ptx_needs_a_driver_as_new_as_its_toolkit(user):
    path = library(user.home, "k.so", needs=BLAS_12, sections=fatbin([80], [80], (8, 7)))
    assert warning(user.json("plan", "--binary", path, *on("H100")), "ptx_only")
    refusal = user.error("plan", "--binary", path, *on("H100", "535.183.01"), exit=3)
    assert refusal[0] == "ptx_newer_than_driver"


def test_libraries_that_are_linked_together_must_all_have_code(user):
    write(user.home / "libhelper.so", module(native=[70], name="libhelper.so"))
    path = write(user.home / "k.so", module(["libhelper.so"], (70, 90), runpath="$ORIGIN"))
    assert user.error("plan", "--binary", path, *on("H100"), exit=3)[0] == "gpu_too_new"
    assert user.error("plan", "--binary", user.home, *on("H100"), exit=3)[0] == "gpu_too_new"


def test_a_package_may_have_a_module_for_each_gpu(user):
    files = {"p/ampere.so": module(native=[80]), "p/hopper.so": module(native=[90])}
    files["p.libs/libcufile.so.0"] = elf("libcufile.so.0", sections=fatbin([60]))
    wheel = gpu_wheel(user.home, "p", "1.0", files)
    plan = user.json("plan", "--binary", wheel, *on("H100"), "--gpu", "A100")
    assert "H100 (sm_90) in p/ampere.so" in warning(plan, "partly_no_code")
    assert user.error("plan", "--binary", wheel, *on("P100"), exit=3)[0] == "gpu_too_old"


def test_a_small_helper_does_not_speak_for_a_package(user):
    large = cubin_fatbin(cubin("12.1") + bytes(9000), native=[80])
    files = {"p/main.so": elf("main.so", sections=large), "p/tiny.so": module(native=[80, 90])}
    wheel = gpu_wheel(user.home, "p", "1.0", files)
    assert user.error("plan", "--binary", wheel, *on("H100"), exit=3)[0] == "gpu_too_new"


def test_a_stray_kernel_does_not_speak_for_a_library(user):
    path = write(user.home / "k.so", module(native=[80] * 11 + [90]))
    assert user.error("plan", "--binary", path, *on("H100"), exit=3)[0] == "gpu_too_new"


def test_libraries_for_two_toolkits_are_a_choice(user):
    files = {"p/11.so": module(["libcudart.so.11.0"], cuda="11.8"), "p/12.so": module()}
    wheel = gpu_wheel(user.home, "p", "1.0", files)
    assert "p/11.so" in warning(user.json("plan", "--binary", wheel, *on()), "other_toolkit")
    plan = user.json("plan", "--binary", wheel, *on(driver="470.57.02"))
    assert plan["versions"]["cuda"] == "11.8.0"


def test_names_for_dlopen_count_if_they_fit_the_toolkit(user):
    names = b"libcublas.so.11\0libcublas.so.12\0libnccl.so.2\0"
    sections = cubin_fatbin(cubin("12.4")) | {".rodata": names}
    path = library(user.home, "k.so", needs=["libnvjpeg.so.12"], sections=sections)
    plan = user.json("plan", "--binary", path, *on())
    assert "libcublas.so.12" in plan["sonames"]
    assert "nccl" not in actions(plan)
    assert "--with nccl" in warning(plan, "optional_library")
    assert "libnvjpeg.so.12" in warning(plan, "library_missing")


def test_a_library_with_numbers_of_its_own_tells_the_toolkit(user):
    path = library(user.home, "k.so", needs=["libcufft.so.11"])
    assert user.json("plan", "--binary", path, *on())["versions"]["cuda"].startswith("12.")


def test_a_static_program_needs_only_the_driver(user):
    path = write(user.home / "static", module([], cuda="13.0"))
    plan = user.json("plan", "--binary", path, *on())
    assert (plan["archives"], plan["min_driver"]) == ([], "580.65.06")
    assert (
        user.error("plan", "--binary", path, *on(driver="570.86.10"), exit=3)[0] == "driver_too_old"
    )
    beside = user.json("plan", "tensorflow==2.18", "--binary", path, *on(driver="570.86.10"))
    assert "static will not run" in warning(beside, "driver_too_old")


def test_an_amd_program(user):
    code = offload_bundle("gfx90a", "gfx11-generic")
    path = library(user.home, "k.so", needs=["libamdhip64.so.6"], sections=code)
    for gpu in ("gfx90a", "gfx1100"):
        assert (
            actions(user.json("plan", "--no-lock", "--binary", path, "--gpu", gpu))["hip"]
            == "install"
        )
    refusal = user.error("plan", "--binary", path, "--gpu", "gfx942", exit=3)
    assert refusal[0] == "amd_gfx_not_built"


def test_what_cannot_be_served_is_refused(user):
    cpu = library(user.home, "cpu.so")
    assert "loads no GPU library" in user.error("plan", "--binary", cpu, exit=2)[1]
    ancient = library(user.home, "old.so", needs=["libcudart.so.8.0"])
    assert (
        "CUDA 8.0, which gpuenv does not know" in user.error("plan", "--binary", ancient, exit=3)[1]
    )
    arm = bytearray(module())
    struct.pack_into("<H", arm, 18, 183)
    assert (
        "is for aarch64" in user.error("plan", "--binary", write(user.home / "arm", arm), exit=3)[1]
    )


def test_a_file_named_like_a_framework_is_not_that_framework(user):
    plan = user.json("plan", "--binary", write(user.home / "cuda", module()), *on())
    assert "cufft" not in actions(plan)


def test_python_covers_a_package_with_no_row(user, venv):
    venv.install("faiss-gpu-cu12", "1.14.1.post1", {"faiss/k.so": module()})
    venv.install("numpy", "2.0", {"numpy/core.so": elf("core.so")})
    plan = user.json("plan", "--python", venv.folder, *on())
    assert [(f["name"], f["version"]) for f in plan["frameworks"]] == [
        ("faiss-gpu-cu12", "1.14.1.post1")
    ]
    assert actions(plan)["cublas"] == "install"
    text = user.error("plan", "--python", venv.folder, *on("H100"), exit=3)[1]
    assert text.startswith("faiss-gpu-cu12 1.14.1.post1 has no code for the H100")


def test_a_cpu_torch_does_not_keep_another_package_from_its_plan(user, venv):
    venv.install("torch", "2.8.0+cpu", {})
    venv.install("faiss", "1.0", {"faiss/k.so": module()})
    plan = user.json("plan", "--python", venv.folder, *on())
    assert actions(plan)["cublas"] == "install"
    assert "torch 2.8.0+cpu" in warning(plan, "cpu_build")


def test_what_a_wheel_brings_is_not_fetched_again(user, venv):
    venv.install("faiss", "1.0", {"faiss/k.so": module()}, ["nvidia-cublas-cu12>=12.1"])
    install_nvidia(venv, "nvidia-cublas-cu12", "12.4.5.8", "libcublas.so.12")
    plan = user.json("plan", "--python", venv.folder, *on())
    assert actions(plan) == {"cudart": "install", "cublas": "wheel"}
    install_nvidia(venv, "nvidia-cuda-runtime-cu12", "12.4.127", "libcudart.so.12")
    plan = user.json("plan", "--python", venv.folder, *on())
    assert (plan["archives"], plan["versions"]) == ([], {"cuda": "12.4"})
    # It finds the package that it declares by itself.
    assert [file["soname"] for file in plan["borrowed"]] == ["libcudart.so.12"]
    # A program does not run in Python.
    program = write(user.home / "solver", module())
    plan = user.json("plan", "--python", venv.folder, "--binary", program, *on())
    assert actions(plan)["cublas"] == "install"


@pytest.mark.parametrize(
    "version", ["2.8.0", "2.9.0.dev20250801+cu128", "2.8.0a0+5228986c39.nv25.6"]
)
def test_any_torch_serves_its_extensions(user, venv, version):
    install_torch(venv, version, "12.8")
    venv.install("ext", "1.0", {"ext/_C.so": module(["libcudart.so.12", "libc10.so"], cuda="12.6")})
    plan = user.json("plan", "--python", venv.folder, *on())
    assert [framework["name"] for framework in plan["frameworks"]] == ["torch", "ext"]
    assert (plan["archives"], plan["library_path"], plan["versions"]["cuda"]) == ([], False, "12.8")
    assert plan["warnings"] == []
    assert (
        "ext 1.0 has no code" in user.error("plan", "--python", venv.folder, *on("H100"), exit=3)[1]
    )


def test_a_nightly_torch_is_judged_by_its_files(user, venv):
    install_torch(venv, "2.9.0.dev20250801+cu128", "12.8", native=[90])
    text = user.error("plan", "--python", venv.folder, *on(), exit=3)[1]
    assert "it is built for compute capability 9.0" in text


def test_a_wheel_with_a_row_is_planned_by_it(user):
    wheel = gpu_wheel(user.home, "tensorflow", "2.4.4", {"tensorflow/k.so": module()})
    assert user.json("plan", "--binary", wheel, *on("V100"))["versions"]["cuda"] == "11.0.3"
    plan = user.json("plan", "tensorflow==2.3", "--binary", wheel, *on("V100"))
    assert wheel.name in warning(plan, "binary_ignored")


def test_a_row_adds_the_names_that_a_nightlys_files_hide(user, venv):
    venv.install("tensorflow", "2.99.0.dev1", {"tensorflow/k.so": module([], cuda="12.5")})
    assert actions(user.json("plan", "--python", venv.folder, *on()))["cudnn"] == "install"


def test_such_a_lock_is_fetched_applied_tested_and_shown(site, venv):
    needs = ["libcudart.so.11.0", "libcublas.so.11"]
    venv.install("faiss", "1.7.post2", {"faiss/k.so": module(needs, cuda="11.0")})
    request = [
        "--python",
        venv.folder,
        "--binary",
        write(site.home / "solver", module(needs, cuda="11.0")),
    ]
    site.run("fetch", *request, "--to", site.home / "carried")
    assert [path.name for path in (site.home / "carried").glob("*.conda")] == [
        "cudatoolkit-11.0.3-small_0.conda"
    ]
    site.run("plan", *request)
    assert "pip" not in site.run("apply", "--prefix", site.prefix).stdout
    names = {path.name.split(".")[0] for path in (site.prefix / "gpu/lib").iterdir()}
    assert {"libcudart", "libcublas"} <= names
    assert not {"libcufft", "libcusolver"} & names
    assert site.json("selftest", "-p", site.prefix, "--no-gpu")["result"] != "failed"
    assert (
        "faiss 1.7.post2 and solver on CUDA 11.0.3" in site.run("status", "-p", site.prefix).stdout
    )
    site.run("doctor", "-p", site.prefix, "--driver", "580.65.06", "--gpu", "A100")
    assert site.apply(*request)["changed"] is False


def test_a_nightly_tensorflow_gets_the_libraries_that_it_opens_by_no_name(user, venv):
    files = {"tensorflow/libtensorflow_framework.so.2": module(needs=[], cuda="12.5")}
    venv.install("tf-nightly", "2.19.0.dev20241201", files)
    assert actions(user.json("plan", "--python", venv.folder, *on()))["cudnn"] == "install"


def test_a_wheels_pin_of_its_framework_holds(user):
    files = {"ext/_C.so": module(["libcudart.so.12", "libc10.so"], cuda="12.4")}
    wheel = gpu_wheel(user.home, "ext", "1.0", files, requires=["torch==2.6.0"])
    plan = user.json("plan", "torch", "--binary", wheel, *on())
    assert plan["frameworks"][0]["version"] == "2.6.0"
    assert "torch==2.6.0" in user.error("plan", "torch==2.8", "--binary", wheel, *on(), exit=3)[1]
    assert f"{wheel.name} was not read" in user.run("inspect", user.home).stderr
