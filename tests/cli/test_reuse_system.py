import os

import pytest
from support import packages

REQUEST = ["tensorflow==2.3", "--driver", "450.51.06", "--gpu", "V100", "--reuse-system"]


@pytest.fixture
def toolkit(site):
    """CUDA 10.1 as NVIDIA's packages lay it out, with cuBLAS outside the toolkit's folder."""
    root = site.home / "cuda-10.1"
    files = packages.libraries(packages.TOOLKITS["10.1.243"])
    packages.write_files(
        site.home / "usr-lib", {"libcublas.so.10.2.1.243": files.pop("libcublas.so.10.2.1.243")}
    )
    packages.write_files(
        root / "extras/CUPTI/lib64", {"libcupti.so.10.1.208": files.pop("libcupti.so.10.1.208")}
    )
    packages.write_files(
        root, packages.under("lib64", files) | {"nvvm/libdevice/libdevice.10.bc": packages.BITCODE}
    )
    site.env["LD_LIBRARY_PATH"] += f":{site.home / 'usr-lib'}"
    site.env.update(CUDA_HOME=str(root), GPUENV_PROBE_ROOT="/")
    if len(site.json("probe")["toolkits"]) > 1 and site.json("plan", *REQUEST)["system"][0][
        "file"
    ].startswith("/usr"):
        pytest.skip("this system has a CUDA 10.1 of its own")
    return root


def downloads(site):
    return [archive["name"] for archive in site.json("plan", *REQUEST)["archives"]]


def test_with_cuda_10_1_present_only_cudnn_is_downloaded(site, toolkit):
    report = site.apply(*REQUEST)
    assert report["downloaded"] == ["cudnn-7.6.5.32-small_0.tar.bz2"]
    lib = site.prefix / "gpu/lib"
    assert (lib / "libcudart.so.10.1").resolve() == toolkit / "lib64/libcudart.so.10.1.243"
    assert (lib / "libcublas.so.10").resolve().parent == site.home / "usr-lib"
    assert (lib / "libcupti.so.10.1").is_file()
    assert (site.prefix / "gpu/nvvm/libdevice/libdevice.10.bc").is_file()


def test_nothing_is_reused_unasked(site, toolkit):
    plan = site.json("plan", *REQUEST[:-1])
    assert plan["system"] == []
    assert plan["libraries"][0]["system"].startswith("10.1.243")


def test_a_matching_soname_from_another_toolkit_does_not_fill_a_gap(site, toolkit):
    (toolkit / "lib64/libcurand.so.10.1.1.243").unlink()
    packages.write_files(
        site.home / "usr-lib", packages.libraries({"libcurand.so.10": "10.4.0.35"})
    )
    assert downloads(site) == ["cudatoolkit", "cudnn"]


@pytest.mark.parametrize(
    ("name", "soname", "version", "built_for", "reused"),
    [
        ("libcudnn.so.7.6.5", "libcudnn.so.7", "7.6.5", 10010, True),
        ("libcudnn.so.7", "libcudnn.so.7", "7.6.4", 10010, True),
        ("libcudnn.so.7.6.5", "libcudnn.so.7", "7.6.5", 10000, False),
        ("libcudnn.so.7.5.0", "libcudnn.so.7", "7.5.0", 10010, False),
        ("libcudnn.so.7", "libcudnn.so.8", "8.0.2", 10010, False),
    ],
)
def test_cudnn_is_reused_only_if_it_truly_fits(
    site, toolkit, name, soname, version, built_for, reused
):
    (toolkit / "lib64" / name).write_bytes(packages.library(soname, version, built_for=built_for))
    assert downloads(site) == ([] if reused else ["cudnn"])


def test_the_toolkits_own_ptxas_is_linked(site, toolkit):
    packages.write_files(toolkit, {"bin/ptxas": packages.ptxas("10.1.243")})
    (toolkit / "bin/ptxas").chmod(0o755)
    site.apply(*REQUEST)
    assert os.readlink(site.prefix / "gpu/bin/ptxas") == str(toolkit / "bin/ptxas")


def test_a_system_file_that_went_away_is_named(site, toolkit):
    site.apply(*REQUEST)
    (site.home / "gpuenv.lock").unlink(missing_ok=True)
    (toolkit / "lib64/libcufft.so.10.1.1.243").unlink()
    error = site.apply(exit=1)["error"]
    assert error["code"] == "system_file_changed" and "libcufft" in error["message"]
