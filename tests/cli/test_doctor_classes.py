"""Each class of fault: a sound miniature machine, and the one change that breaks it.

A case sets the machine up, yields, and breaks it. It returns words that the finding must have.
"""

import json
import shutil

import pytest
from support.elf import elf, fatbin, library, write
from support.machines import SET_DEVICE, Mini, codes, text_of
from support.user import snapshot

CASES = {}


def case(code, severity="error"):
    return lambda steps: CASES.setdefault(f"{code}-{steps.__name__}", (code, severity, steps))


def with_torch(m, **options):
    m.nvidia()
    m.torch(**options)


def with_tensorflow(m):
    m.nvidia()
    m.tensorflow("2.5.3")
    folder = m.toolkit("11.2", "2.5.3", "8.1.0")
    m.prepend(folder)
    return folder


def with_rocm(m):
    m.amd(90010)
    m.torch_rocm()


@case("wrong_soname")
def cusolver_of_another_minor(m):
    folder = with_tensorflow(m)
    yield
    (folder / "libcusolver.so.11").unlink()
    library(folder, "libcusolver.so.10")
    yield "libcusolver.so.11", "has libcusolver.so.10", "gpuenv apply tensorflow==2.5.3"


@case("library_missing")
def no_cufft(m):
    folder = with_tensorflow(m)
    yield
    (folder / "libcufft.so.10").unlink()
    yield "libcufft.so.10", "gpuenv apply tensorflow==2.5.3"


@case("library_not_on_path")
def cudnn_in_a_wheel(m):
    folder = with_tensorflow(m)
    m.vendor_wheel("cudnn", "8.6.0.163", {"libcudnn.so.8": {}}, cuda=11)
    yield
    (folder / "libcudnn.so.8").unlink()
    (folder / "libcudnn.so.8.1.0").unlink()
    yield (f"export LD_LIBRARY_PATH={m.site}/nvidia/cudnn/lib",)


@case("renamed_library", "warning")
def cusolver_linked_to_its_successor(m):
    m.nvidia()
    m.tensorflow("2.4.4")
    folder = m.toolkit("11.0", "2.4.4", "8.0.5")
    m.prepend(folder)
    yield
    write(folder / "libcusolver.so.10", elf("libcusolver.so.11"))
    yield ("is really libcusolver.so.11",)


@case("damaged_library")
def cut_download(m):
    folder = with_tensorflow(m)
    yield
    write(folder / "libcufft.so.10", elf("libcufft.so.10")[:400])
    yield f"{folder}/libcufft.so.10", "cut short"


@case("shadowed_library")
def older_cudnn_in_front(m):
    with_torch(m)
    m.prepend(library(m.home / "site", "libcudnn.so.9", "9.1.0").parent)
    yield
    library(m.home / "site", "libcudnn.so.9", "9.0.0")
    yield "gets 9.0.0", f"take {m.home}/site off LD_LIBRARY_PATH"


@case("shadowed_library")
def nvjitlink_without_a_symbol(m):
    with_torch(m)
    old = library(m.home / "old", "libnvJitLink.so.12", defines=["other@libnvJitLink.so.12"])
    yield
    m.prepend(old.parent)
    yield "__nvJitLinkNew", f"{m.site}/nvidia/nvjitlink/lib/libnvJitLink.so.12 has it"


@case("shadowed_library", "warning")
def import_order(m):
    with_torch(m)
    names = "cudart.so.12 cublas.so.12 cublasLt.so.12 cufft.so.11 cusolver.so.11 cusparse.so.12"
    for name in names.split():
        library(m.home / "tf", "lib" + name)
    library(m.home / "tf", "libcudnn.so.9", "9.3.0")
    write(m.root / "usr/local/cuda/nvvm/libdevice/libdevice.10.bc")
    m.ptxas(m.root / "usr/local/cuda/bin", "12.5")
    yield
    module = "_pywrap_tensorflow_internal.so"
    files = {f"tensorflow/python/{module}": elf(module, runpath=m.home / "tf")}
    m.wheel("tensorflow", "2.18.1", files)
    yield "if torch is imported first", "import tensorflow before torch"


@case("mixed_components")
def cublaslt_of_another_release(m):
    with_torch(m)
    old = library(m.home / "old", "libcublasLt.so.12", "12.1.3.1", defines=["f@libcublasLt.so.12"])
    yield
    m.prepend(old.parent)
    yield "12.1.3.1", "12.4.5.8", "off LD_LIBRARY_PATH"


@case("mixed_components")
def cudnn_engine_that_the_wheel_lacks(m):
    with_torch(m)
    engine = library(m.home / "system", "libcudnn_engines_tensor_ir.so.9", "9.23.0")
    yield
    m.prepend(engine.parent)
    yield "libcudnn_engines_tensor_ir.so.9", "9.23.0"


@case("cudnn_too_old")
def older_minor(m):
    folder = with_tensorflow(m)
    yield
    (folder / "libcudnn.so.8.1.0").unlink()
    library(folder, "libcudnn.so.8", "8.0.5")
    yield "needs cuDNN 8.1", "8.0.5", "gpuenv apply"


@case("rocm_versions_mixed")
def foreign_hsa(m):
    with_rocm(m)
    hsa = library(m.root / "opt/rocm-6.0.0/lib", "libhsa-runtime64.so.1")
    yield
    m.prepend(hsa.parent)
    yield f"use only {m.site}/torch", "opt/rocm-6.0.0"


@case("host_abi")
def old_libstdcxx(m):
    m.nvidia()
    module = elf("_ext.so", {"libstdc++.so.6": ["f@GLIBCXX_3.4.30"]}, runpath=m.venv / "lib")
    m.wheel("ctranslate2", "9.0.0", {"ctranslate2/_ext.so": module})
    library(m.venv / "lib", "libstdc++.so.6", defines=["f@GLIBCXX_3.4.30"])
    yield
    library(m.venv / "lib", "libstdc++.so.6", defines=["f@GLIBCXX_3.4.28"])
    yield "lacks version GLIBCXX_3.4.30", f"{m.venv}/lib/libstdc++.so.6"


@case("host_abi")
def executable_stack(m):
    with_torch(m, flags=["-z", "execstack", "--no-warn-execstack"])
    host = m.user.json("probe")
    m.words = ["--host", write(m.home / "host.json", json.dumps(host | {"glibc": "2.40"}))]
    yield
    write(m.home / "host.json", json.dumps(host | {"glibc": "2.41"}))
    yield "libc10.so", "executable stack"


@case("driver_too_old")
def another_major(m):
    m.nvidia("525.60.13", 12000)
    m.torch()
    yield
    m.nvidia("470.82.01", 11040)
    yield "525.60.13", "470.82.01", "torch==2.5.1+cu118"


@case("driver_too_old")
def build_that_the_catalog_lacks(m):
    with_torch(m, version="9.9.0a0+git1234")
    yield
    m.nvidia("470.82.01", 11040)
    yield ("uses CUDA 12.0",)


@case("ptx_newer_than_driver")
def only_ptx(m):
    with_torch(m, code=fatbin(native=[80], ptx=[80], isa=(8, 7)))
    yield
    m.nvidia(gpu="NVIDIA H100:90")
    yield "ISA 8.7", "up to CUDA 12.4"


@case("compat_libcuda")
def older_than_the_driver(m):
    with_torch(m)
    compat = m.root / "usr/local/cuda/compat"
    m.prepend(m.driver_library(compat, "575.57.08"))
    yield
    shutil.rmtree(compat)
    m.driver_library(compat, "535.54.03")
    yield "older than the driver", f"take {compat} off"


@case("compat_libcuda")
def on_a_geforce(m):
    with_torch(m)
    m.prepend(m.driver_library(m.root / "usr/local/cuda/compat", "575.57.08"))
    yield
    m.nvidia(gpu="NVIDIA GeForce RTX 3090:86")
    yield ("RTX 3090",)


@case("driver_library_mismatch")
def upgraded_without_a_reboot(m):
    with_torch(m)
    (m.root / "var/lib/dkms/nvidia/550.54.14").mkdir(parents=True)
    yield
    write(m.root / "sys/module/nvidia/version", "535.54.03\n")
    yield "550.54.14", "535.54.03", "reboot: the matching kernel module is installed"


@case("stub_libcuda")
def stubs_on_the_path(m):
    with_torch(m)
    stubs = library(m.root / "usr/local/cuda/lib64/stubs", "libcuda.so.1").parent
    yield
    m.prepend(stubs)
    yield (f"take {stubs} off",)


@case("libcuda_dev_name_missing", "warning")
def triton(m):
    with_torch(m)
    m.wheel("triton", "2.1.0", {})
    yield
    (m.driver / "libcuda.so").unlink()
    yield "Triton", f"ln -sf {m.driver}/libcuda.so.1"


@case("wsl_wrong_runtime")
def linux_driver(m):
    m.torch()
    m.user.give_gpus("551.23", 12040, "NVIDIA GeForce RTX 3090:86")
    write(m.root / "dev/dxg")
    m.prepend(m.driver_library(m.root / "usr/lib/wsl/lib", "1.1"))
    yield
    m.prepend(m.driver_library(m.root / "packaged", "535.54.03"))
    yield "packaged/libcuda.so.1", "usr/lib/wsl/lib"


@case("wsl_wrong_runtime")
def native_hsa(m):
    with_rocm(m)
    yield
    write(m.root / "dev/dxg")
    yield ("torch/lib/libhsa-runtime64.so.1",)


@case("device_not_ready")
def no_uvm_node(m):
    with_torch(m)
    yield
    (m.root / "dev/nvidia-uvm").unlink()
    yield "/dev/nvidia-uvm is missing", "nvidia-modprobe"


@case("device_not_ready")
def no_fabric_manager(m):
    with_torch(m)
    write(m.root / "proc/driver/nvidia-nvswitch/devices/0000:05:00.0/information")
    manager = write(m.root / "usr/bin/nv-fabricmanager")
    yield
    manager.unlink()
    yield ("nvidia-fabricmanager 550.54.14",)


@case("device_not_ready")
def hidden(m):
    with_torch(m)
    m.env["CUDA_VISIBLE_DEVICES"] = "0"
    yield
    m.env["CUDA_VISIBLE_DEVICES"] = ""
    yield ("unset CUDA_VISIBLE_DEVICES",)


@case("device_not_ready")
def kfd_closed(m):
    with_rocm(m)
    yield
    (m.root / "dev/kfd").chmod(0)
    yield "/dev/kfd", "render"


@case("gpu_too_new")
def blackwell(m):
    m.nvidia("570.86.10", 12080, "NVIDIA GeForce RTX 4090:89")
    m.torch()
    yield
    m.nvidia("570.86.10", 12080, "NVIDIA GeForce RTX 5090:120")
    yield "sm_120", "7.0, 8.0 and 9.0", "pip install torch=="


@case("gpu_too_old")
def pascal(m):
    with_torch(m)
    yield
    m.words = ["--gpu", "sm_61", "--driver", "550"]
    yield ("no code for the sm_61",)


@case("gpu_too_old")
def dropped_by_cudnn(m):
    m.nvidia(gpu="Tesla V100:70")
    m.torch()
    yield
    m.prepend(library(m.home / "new", "libcudnn.so.9", "9.12.0").parent)
    library(m.home / "new", "libcudnn_graph.so.9", "9.12.0")
    yield "cuDNN 9.12.0", "V100"


@case("amd_gfx_not_built")
def rdna2_sibling(m):
    with_rocm(m)
    yield
    m.amd(100301)
    yield "gfx1031", "HSA_OVERRIDE_GFX_VERSION=10.3.0"


@case("amd_gfx_not_built", "warning")
def integrated_gpu(m):
    with_rocm(m)
    yield
    m.amd(90010, 100306)
    yield "gfx1036", "ROCR_VISIBLE_DEVICES=0"


@case("amd_bad_override")
def left_from_another_card(m):
    m.amd(100301)
    m.torch_rocm()
    m.env["HSA_OVERRIDE_GFX_VERSION"] = "10.3.0"
    yield
    m.amd(90010)
    yield ("unset HSA_OVERRIDE_GFX_VERSION",)


@case("wheel_collision")
def two_nccls(m):
    with_torch(m)
    yield
    m.vendor_wheel("nccl", "2.14.3", {"libnccl.so.2": {}}, cuda=11)
    yield "uninstall -y nvidia-nccl-cu11 nvidia-nccl-cu12", "--no-deps nvidia-nccl-cu12==2.21.5"


@case("wheel_collision")
def deleted_by_the_other(m):
    with_torch(m)
    yield
    (m.site / "nvidia/nccl/lib/libnccl.so.2").unlink()
    yield "are gone", "nvidia-nccl-cu12==2.21.5"


@case("wrong_build_variant")
def cpu_wheel(m):
    with_torch(m)
    yield
    shutil.rmtree(m.site)
    m.wheel("torch", "2.5.1", {"torch/version.py": "cuda: Optional[str] = None\n"})
    yield "CPU alone", "pip install torch==2.5.1"


@case("wrong_build_variant")
def cuda_wheel_on_amd(m):
    m.torch()
    yield
    m.amd(90010)
    yield "NVIDIA", "rocm"


@case("wrong_build_variant")
def bitsandbytes_without_this_cuda(m):
    with_torch(m)
    name = "libbitsandbytes_cuda124.so"
    m.wheel("bitsandbytes", "0.45.0", {f"bitsandbytes/{name}": elf(name, ["libcudart.so.12"])})
    yield
    (m.site / "bitsandbytes" / name).unlink()
    m.wheel("bitsandbytes", "0.45.0", {"bitsandbytes/libbitsandbytes_cuda118.so": elf(name)})
    yield name, "libbitsandbytes_cuda118.so"


@case("extension_abi")
def built_for_another_torch(m):
    def install(symbol, torch):
        module = elf("ops.so", {"libc10.so": [symbol]})
        m.wheel("fastops", "1.0", {"fastops/ops.so": module}, [f"torch=={torch}"])

    with_torch(m)
    install(SET_DEVICE, "2.5.1")
    yield
    install("_ZN3c104cuda9SetDeviceEi", "2.1.0")
    yield "fastops", "SetDeviceEi", "pip install torch==2.1.0"


@case("jit_support_missing", "warning")
def no_libdevice(m):
    folder = with_tensorflow(m)
    yield
    shutil.rmtree(folder.parent / "nvvm")
    yield "libdevice.10.bc", "gpuenv apply tensorflow==2.5.3"


@case("jit_support_missing", "warning")
def no_rocm_bitcode(m):
    m.amd(90010)
    m.wheel("tensorflow-rocm", "9.0.0", {})
    write(m.root / "opt/rocm-6.2.4/amdgcn/bitcode/opencl.bc")
    write(m.root / "opt/rocm-6.2.4/llvm/bin/ld.lld")
    m.env["ROCM_PATH"] = str(m.root / "opt/rocm-6.2.4")
    yield
    yield "opencl.bc", f"export ROCM_PATH={m.env.pop('ROCM_PATH')}"


@case("jit_tool_too_old", "warning")
def old_ptxas_on_path(m):
    folder = with_tensorflow(m)
    yield
    m.prepend(m.ptxas(m.home / "old", "10.1"), to="PATH")
    yield "ptxas 10.1 does not know", f"--xla_gpu_cuda_data_dir={folder.parent}"


@case("path_hygiene", "warning")
def untidy_entries(m):
    with_torch(m)
    yield
    m.prepend("", "lib", "/no/such", m.driver)
    yield "empty entry", "lib is relative", "'/no/such' does not exist", "is repeated"


@case("tool_not_found")
def helper_that_does_not_run(m):
    tool = library(m.home, "libtool.so", sections={".rodata": b"nvdisasm -c %s\0"})
    m.env["LD_PRELOAD"] = str(tool)
    write(m.venv / "bin/nvdisasm", "#!/bin/sh\n")
    yield
    write(m.venv / "bin/nvdisasm", "#!/bin/sh\necho broken >&2; exit 3\n")
    yield ("exited with status 3: broken",)


@pytest.mark.parametrize("name", CASES)
def test_sound_and_then_broken(user, name):
    code, severity, steps = CASES[name]
    machine = Mini(user)
    machine.words = []
    stages = steps(machine)
    next(stages)
    assert codes(machine.doctor(*machine.words, exit=0)) == []

    phrases = next(stages)
    before = snapshot(user.home)
    report = machine.doctor(*machine.words, exit=1 if severity == "error" else 0)
    assert (report["findings"][0]["code"], report["findings"][0]["severity"]) == (code, severity)
    assert [phrase for phrase in phrases if phrase not in text_of(report, code)] == []
    assert all(finding["evidence"] and finding["fix"] for finding in report["findings"])
    assert snapshot(user.home) == before
