"""NVIDIA's host cannot be reached, so these archives only have the layout that it documents."""

import hashlib
import json
import lzma
import subprocess
import sys
import tarfile

import pytest
from support import packages
from support.user import REPOSITORY

PROGRAMS = dict.fromkeys(
    ["nvcc", "nvcc.profile", "cudafe++", "nvlink", "fatbinary", "ptxas"], b"#!"
)


def contents():
    def libraries(version, *sonames):
        files = packages.under("lib", packages.libraries(dict.fromkeys(sonames, version)))
        links = {f"lib/{name}": (tarfile.SYMTYPE, file[4:]) for name, file in zip(sonames, files)}
        return version, files | links | {f"lib/stubs/{sonames[0]}": b"stub"}

    cudart = libraries("13.9.1", "libcudart.so.13")
    cudart[1].update(
        {"include/cuda.h": b"", "lib/libcudart_static.a": b"!", "lib/stubs/libcuda.so": b"stub"}
    )
    return {
        "cuda_cudart": cudart,
        "libcublas": libraries("13.9.2.1", "libcublas.so.13", "libcublasLt.so.13"),
        "cuda_nvcc": (
            "13.9.3",
            packages.under("bin", PROGRAMS | {"crt/link.stub": b""}) | {"include/a/b.h": b""},
        ),
        "libnvvm": ("13.9.3", {"nvvm/bin/cicc": b"#!", "nvvm/libdevice/libdevice.10.bc": b"BC"}),
        "cuda_nvdisasm": ("13.9.4", {"bin/nvdisasm": b"#!"}),
        "nvidia_driver": ("700.10.01", {}),
    }


@pytest.fixture
def new_release(user, serve):
    """A CUDA release that this gpuenv has never heard of, imported as a site would."""
    redistrib = {"release_date": "2027-01-01"}
    for name, (version, files) in contents().items():
        top = f"{name}-linux-x86_64-{version}-archive"
        path = user.home / f"{top}.tar.xz"
        packages.write_archive(path, packages.under(top, files | {"LICENSE": b"terms"}))
        if name == "libcublas":  # Blocks of a stated size are decoded side by side.
            tar = lzma.decompress(path.read_bytes())
            path.write_bytes(subprocess.check_output(["xz", "-T2", "--block-size=4KiB"], input=tar))
        leaf = {
            "relative_path": f"{name}/linux-x86_64/{path.name}",
            "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
            "size": str(path.stat().st_size),
        }
        redistrib[name] = {"version": version, "linux-x86_64": leaf}
    (user.home / "redistrib_13.9.0.json").write_text(json.dumps(redistrib))
    importer = [sys.executable, REPOSITORY / "tools/import_nvidia.py", "--to", "data"]
    subprocess.run([*importer, "redistrib_13.9.0.json"], cwd=user.home, check=True)
    user.data = user.home / "data"
    server = serve(folder=user.home)
    user.env["GPUENV_NVIDIA_URL"] = f"{server.url}/compute/"
    return server


def test_a_site_adds_a_cuda_release(user, new_release):
    report = user.apply(
        "cuda==13.9", "--with", "nvcc,nvdisasm", "--driver", "580.65.06", "--no-selftest"
    )
    assert {"minor_version_compatibility", "unopened_archive"} <= {
        w["code"] for w in report["warnings"]
    }
    assert (
        "/compute/cuda/redist/libcublas/linux-x86_64/libcublas-linux-x86_64-13.9.2.1-archive.tar.xz"
        in new_release.paths
    )
    assert len(new_release.paths) == 5
    gpu = user.prefix / "gpu"
    for path in (
        "lib/libcublasLt.so.13",
        "bin/ptxas",
        "bin/nvdisasm",
        "nvvm/bin/cicc",
        "include/a/b.h",
        "licenses/libnvvm/LICENSE",
    ):
        assert (gpu / path).is_file()
    assert not (gpu / "lib/stubs").exists()
    checks = json.loads(
        subprocess.run(
            user.command("selftest", "-p", user.prefix, "--json"), env=user.env, capture_output=True
        ).stdout
    )["checks"]
    assert {check["status"] for check in checks if check["stage"] == "load"} == {"passed"}


def test_opened_archives_come_first_unless_nvidia_is_asked_for(user):
    def sources(*words):
        return {archive["source"] for archive in user.json("plan", *words)["archives"]}

    assert sources("tensorflow==2.18") == {"pypi"}
    assert sources("tensorflow==2.18", "--source", "nvidia") == {"nvidia"}
    assert sources("cuda==12.0") == {"nvidia"}
    assert user.error("plan", "tensorflow==2.4", "--source", "nvidia", exit=3)[0] == "no_archive"
