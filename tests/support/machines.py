"""Miniature machines for the doctor: a driver, a Python environment and frameworks in it."""

import shutil
import sys
from pathlib import Path

from .elf import elf, fatbin, library, offload_bundle, write

TF_SONAMES = {
    "2.3.4": "cudart.so.10.1 cublas.so.10 cufft.so.10 curand.so.10 cusolver.so.10 cusparse.so.10 "
    "cudnn.so.7",
    "2.4.4": "cudart.so.11.0 cublas.so.11 cublasLt.so.11 cufft.so.10 curand.so.10 cusolver.so.10 "
    "cusparse.so.11 cudnn.so.8",
}
TF_SONAMES["2.5.3"] = TF_SONAMES["2.4.4"].replace("cusolver.so.10", "cusolver.so.11")
SET_DEVICE = "_ZN3c104cuda9SetDeviceEa"


class Mini:
    def __init__(self, user):
        self.user = user
        self.env = user.env
        self.home = user.home
        self.root = user.root
        self.standin = Path(user.env["LD_LIBRARY_PATH"])
        self.venv = self.home / "venv"
        self.site = self.venv / "lib/python3.11/site-packages"
        self.site.mkdir(parents=True)
        write(self.venv / "pyvenv.cfg", "home = /usr/bin\n")
        (self.venv / "bin").mkdir()
        (self.venv / "bin/python").symlink_to(sys.executable)
        self.env["PATH"] = f"{self.venv}/bin:{self.env['PATH']}"

    def prepend(self, *folders, to="LD_LIBRARY_PATH"):
        self.env[to] = ":".join([*map(str, folders), self.env[to]])

    def driver_library(self, folder, version):
        write(folder / f"libcuda.so.{version}", (self.standin / "libcuda.so.1").read_bytes())
        (folder / "libcuda.so.1").symlink_to(f"libcuda.so.{version}")
        return folder

    def nvidia(self, driver="550.54.14", cuda=12040, gpu="NVIDIA A100:80"):
        self.user.give_gpus(driver, cuda, gpu)
        self.driver = self.root / "driver"
        shutil.rmtree(self.driver, ignore_errors=True)
        self.driver_library(self.driver, driver)
        (self.driver / "libcuda.so").symlink_to("libcuda.so.1")
        shutil.copy(self.standin / "libnvidia-ml.so.1", self.driver)
        self.env["LD_LIBRARY_PATH"] = self.env["LD_LIBRARY_PATH"].replace(
            str(self.standin), str(self.driver)
        )
        write(self.root / "sys/module/nvidia/version", driver + "\n")
        write(self.root / "dev/nvidiactl")
        write(self.root / "dev/nvidia-uvm")

    def amd(self, *targets):
        for node, target in enumerate(targets, 1):
            properties = f"simd_count 8\ngfx_target_version {target}\n"
            write(self.root / f"sys/class/kfd/kfd/topology/nodes/{node}/properties", properties)
        write(self.root / "dev/kfd")

    def wheel(self, name, version, files, requires=()):
        info = self.site / f"{name.replace('-', '_')}-{version}.dist-info"
        lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
        write(info / "METADATA", "\n".join(["Metadata-Version: 2.1", *lines, ""]))
        record = ""
        for path, content in files.items():
            size = write(self.site / path, content).stat().st_size
            record += f"{path},sha256={name}{version},{size}\n"
        write(info / "RECORD", record)

    def vendor_wheel(self, name, version, libraries, cuda=12):
        files = {
            f"nvidia/{name}/lib/{soname}": elf(soname, runpath="$ORIGIN", **options)
            for soname, options in libraries.items()
        }
        self.wheel(f"nvidia-{name.replace('_', '-')}-cu{cuda}", version, files)

    def torch(self, version="2.5.1+cu124", code=None, flags=()):
        """PyTorch with its vendor wheels, which it reaches through RUNPATH."""
        lt = "cublasLtNew@libcublasLt.so.12"
        link = "__nvJitLinkNew@libnvJitLink.so.12"
        cublas = {"libcublas.so.12": {"needs": {"libcublasLt.so.12": [lt]}}}
        self.vendor_wheel("cublas", "12.4.5.8", cublas | {"libcublasLt.so.12": {"defines": [lt]}})
        self.vendor_wheel("nvjitlink", "12.4.127", {"libnvJitLink.so.12": {"defines": [link]}})
        self.vendor_wheel("cuda_runtime", "12.4.127", {"libcudart.so.12": {}})
        self.vendor_wheel("cudnn", "9.1.0.70", {"libcudnn.so.9": {}, "libcudnn_graph.so.9": {}})
        self.vendor_wheel("nccl", "2.21.5", {"libnccl.so.2": {"defines": ["ncclCommRegister"]}})
        needs = dict.fromkeys(["libc10.so", "libcudart.so.12", "libcublas.so.12"], ())
        needs |= {"libcudnn.so.9": (), "libnvJitLink.so.12": [link]}
        needs |= {"libnccl.so.2": ["ncclCommRegister"]}
        folders = ["cublas", "nvjitlink", "cuda_runtime", "cudnn", "nccl"]
        runpath = ":".join(["$ORIGIN", *(f"$ORIGIN/../../nvidia/{name}/lib" for name in folders)])
        code = code or fatbin(native=[70, 80, 90])
        files = {
            "torch/__init__.py": "raise SystemExit('imported')",
            "torch/lib/libc10.so": elf("libc10.so", defines=[SET_DEVICE], flags=flags),
            "torch/lib/libtorch_cuda.so": elf(
                "libtorch_cuda.so", needs, runpath=runpath, sections=code
            ),
        }
        self.wheel("torch", version, files)

    def rocm_runtime(self, folder):
        hsa = "libhsa-runtime64.so.1"
        library(folder, hsa)
        library(folder, "libamdhip64.so.5", needs=[hsa], runpath="$ORIGIN")
        return folder

    def torch_rocm(self):
        self.rocm_runtime(self.site / "torch/lib")
        code = offload_bundle("gfx90a:xnack-", "gfx1030")
        hip = elf("libtorch_hip.so", ["libamdhip64.so.5"], runpath="$ORIGIN", sections=code)
        self.wheel("torch", "2.1.2+rocm5.6", {"torch/lib/libtorch_hip.so": hip})

    def tensorflow(self, version):
        name = "_pywrap_tensorflow_internal.so"
        self.wheel("tensorflow", version, {f"tensorflow/python/{name}": elf(name)})

    def toolkit(self, name, tensorflow, cudnn):
        """A toolkit in /usr/local with all that a TensorFlow release opens; returns its lib64."""
        root = self.root / "usr/local" / f"cuda-{name}"
        for soname in TF_SONAMES[tensorflow].split():
            release = {"cudnn": cudnn, "cudart": f"{name}.243"}.get(soname.split(".")[0])
            library(root / "lib64", "lib" + soname, release)
        write(root / "nvvm/libdevice/libdevice.10.bc")
        self.ptxas(root / "bin", name)
        return root / "lib64"

    def ptxas(self, folder, release):
        write(
            folder / "ptxas", f"#!/bin/sh\necho 'Cuda compilation tools, release {release}, V1'\n"
        )
        return folder

    def doctor(self, *words, exit=1):
        return self.user.json("doctor", *words, exit=exit)

    def log(self, text):
        return write(self.home / "job.log", text)

    def save_env(self, name):
        return write(self.home / name, "".join(f"{k}={v}\n" for k, v in self.env.items()))


def codes(report, *severities):
    wanted = severities or ("error", "warning")
    return [finding["code"] for finding in report["findings"] if finding["severity"] in wanted]


def text_of(report, code):
    """All that the first finding of that code says."""
    finding = next(finding for finding in report["findings"] if finding["code"] == code)
    return "\n".join([finding["message"], *finding["evidence"], finding["fix"]])
