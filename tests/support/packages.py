"""Small archives of real ELF libraries, in the real formats and under the real sonames."""

import atexit
import functools
import io
import json
import shutil
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

import make_manifests
from mirror import Package

from .user import REPOSITORY

STANDIN = REPOSITORY / "tests/standin"
BITCODE = b"BC\xc0\xde"
CUDNN_8_PARTS = [f"{a}_{b}" for a in ("adv", "cnn", "ops") for b in ("infer", "train")]

TOOLKITS = {
    "10.1.243": {
        "libcudart.so.10.1": "10.1.243",
        "libcublas.so.10": "10.2.1.243",
        "libcufft.so.10": "10.1.1.243",
        "libcurand.so.10": "10.1.1.243",
        "libcusolver.so.10": "10.2.0.243",
        "libcusparse.so.10": "10.3.0.243",
        "libnvrtc.so.10.1": "10.1.243",
        "libcupti.so.10.1": "10.1.208",
    },
    "11.0.3": {
        "libcudart.so.11.0": "11.0.221",
        "libcublas.so.11": "11.2.0.252",
        "libcublasLt.so.11": "11.2.0.252",
        "libcufft.so.10": "10.2.1.245",
        "libcurand.so.10": "10.2.1.245",
        "libcusolver.so.10": "10.6.0.245",
        "libcusparse.so.11": "11.1.1.245",
        "libnvrtc.so.11.0": "11.0.221",
        "libnvrtc-builtins.so.11.0": "11.0.221",
        "libcupti.so.11.0": "2020.1.1",
        "libnppc.so.11": "11.1.0.245",
    },
}


def compile_shared(source, *flags):
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "library"
        subprocess.run(["g++", "-shared", "-fPIC", "-o", output, source, *flags], check=True)
        return output.read_bytes()


@functools.cache
def standin_object(name, *flags):
    """One of the stand-ins' sources, compiled once."""
    path = Path(tempfile.mkdtemp()) / "standin.o"
    atexit.register(shutil.rmtree, path.parent)
    subprocess.run(["g++", "-c", "-fPIC", "-o", path, STANDIN / name, *flags], check=True)
    return path


def math_object():
    ptx = (REPOSITORY / "src/selftest/kernel.ptx").read_text()
    return standin_object("math.cpp", "-DKERNEL_PTX=" + json.dumps(ptx[ptx.index(".address") :]))


def driver_library(soname, *sources):
    """With runtime.cpp it computes, for which it needs the PTX interpreter."""
    sources += ("ptx_parse.cpp", "ptx_run.cpp") if "runtime.cpp" in sources else ()
    return compile_shared(*map(standin_object, sources), f"-Wl,-soname,{soname}")


@functools.cache
def library(soname, version, *flags, built_for=0):
    major, minor, patch = (version.split(".") + ["0", "0"])[:3]
    macros = [
        f"-DMAJOR={major}",
        f"-DMINOR={minor}",
        f"-DPATCH={patch}",
        f"-DBUILT_FOR={built_for}",
    ]
    return compile_shared(
        STANDIN / "library.cpp", math_object(), f"-Wl,-Bsymbolic,-soname,{soname}", *macros, *flags
    )


def build_driver(folder, *more):
    for soname in ("libcuda.so.1", "libnvidia-ml.so.1"):
        (folder / soname).write_bytes(driver_library(soname, "driver.cpp", *more))
    return folder


def libraries(versions, **options):
    """Maps full file names, such as libcublas.so.11.2.0.252, to their content."""
    return {
        f"{soname.split('.so')[0]}.so.{version}": library(soname, version, **options)
        for soname, version in versions.items()
    }


def cudnn(version, built_for):
    major = version.split(".")[0]
    names = ["libcudnn"] + [f"libcudnn_{part}" for part in CUDNN_8_PARTS if major == "8"]
    return libraries({f"{name}.so.{major}": version for name in names}, built_for=built_for)


def ptxas(version):
    script = f'[ "$1" = --version ] && echo V{version} || printf "\\\\177ELF" >"$3"'
    return f"#!/bin/sh\n{script}\n".encode()


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def tar_bytes(members, compression=""):
    """A member is its content, or a (tar type, link target) pair."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as tar:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                entry.size = len(content)
                tar.addfile(entry, io.BytesIO(content))
            else:
                entry.type, entry.linkname = content
                tar.addfile(entry)
    return buffer.getvalue()


def write_archive(path, members):
    if path.suffix == ".xz":  # In several blocks, so that they are decoded side by side.
        path.write_bytes(
            subprocess.check_output(["xz", "-T2", "--block-size=16384"], input=tar_bytes(members))
        )
        return
    if path.suffix == ".bz2":
        path.write_bytes(tar_bytes(members, path.suffix[1:]))
        return
    if path.suffix == ".conda":
        info = {name: content for name, content in members.items() if name.startswith("info/")}
        payload = {name: content for name, content in members.items() if name not in info}
        members = {
            f"{kind}-{path.stem}.tar.zst": subprocess.check_output(
                ["zstd", "-q"], input=tar_bytes(files)
            )
            for kind, files in (("pkg", payload), ("info", info))
        }
    method = zipfile.ZIP_STORED if path.suffix == ".conda" else zipfile.ZIP_DEFLATED
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


class World:
    """A mirror, and a --data folder whose manifests replace the built-in ones of TensorFlow 2.3 and
    2.4. The project's own generator writes them."""

    def __init__(self, folder):
        self.mirror = folder / "mirror"
        self.data = folder / "data"
        self.members = {}
        self.mirror.mkdir()
        self.data.mkdir()
        info = {"info/index.json": b'{"subdir": "linux-64"}', "info/licenses/LICENSE": b"terms"}
        for version, sonames in TOOLKITS.items():
            extras = {
                "lib/libdevice.10.bc": BITCODE,
                "lib/stubs/libcudart.so": b"stub",
                "lib/libssl.so.3": b"not a GPU library",
                "lib/libcudnn.so.99": (tarfile.SYMTYPE, "libssl.so.3"),
                "bin/.cudatoolkit-post-link.sh": b"exit 1",
            }
            files = under("lib", libraries(sonames)) | extras | info
            self.add("cuda", version, version[:4], f"cudatoolkit-{version}-small_0.conda", files)
        for version, cuda, built_for in (("7.6.5.32", "10.1", 10010), ("8.0.5.39", "11.0", 11000)):
            files = under("lib", cudnn(version[:5], built_for)) | info
            self.add("cudnn", version, cuda, f"cudnn-{version}-small_0.tar.bz2", files)
        wheel = {
            "nvidia/cuda_nvcc/bin/ptxas": ptxas("11.8.89"),
            "nvcc.dist-info/License.txt": b"terms",
        }
        self.add(
            "ptxas", "11.8.89", "11.8", "nvidia_cuda_nvcc_cu11-11.8.89-py3-none-any.whl", wheel
        )

    def add(self, family, version, cuda, file, members):
        self.members[file] = members
        write_archive(self.mirror / file, members)
        source = "pypi" if file.endswith(".whl") else "conda-forge"
        package = Package(source, file.split("-")[0].replace("_", "-"), version)
        bundle = {"family": family, "version": version, "cuda": cuda}
        manifest = make_manifests.describe_bundle(bundle, {package: self.mirror / file})
        (self.data / f"{family}-{version}.json").write_text(json.dumps(manifest))
