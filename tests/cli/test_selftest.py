import pytest
from support import packages


@pytest.fixture
def lib(site):
    site.apply("tensorflow==2.4")
    site.env["GPUENV_PREFIX"] = str(site.prefix)
    return site.prefix / "gpu/lib"


def failures(site):
    report = site.json("selftest", "--no-gpu", exit=1)
    assert report["result"] == "failed"
    return {
        check["name"]: check["detail"] for check in report["checks"] if check["status"] == "failed"
    }


def replace(path, content):
    file = path.resolve()
    file.unlink()
    file.write_bytes(content)


def test_without_a_gpu_the_result_is_incomplete(site, lib):
    report = site.json("selftest", exit=4)
    assert report["result"] == "incomplete"
    assert site.json("selftest", "--no-gpu")["result"] == "incomplete"
    checks = {check["name"]: check for check in report["checks"]}
    assert checks["libcudnn.so.8"]["detail"] == "version 8.0.5"
    assert checks["libcudnn_ops_infer.so.8"]["status"] == "passed"
    assert {check["status"] for check in report["checks"] if check["stage"] == "gpu"} == {"not_run"}


def test_require_gpu_leaves_the_prefix(site, lib):
    site.apply("tensorflow==2.3", "--require-gpu", exit=4)
    assert (lib / "libcudnn.so.8").exists()


def test_an_empty_library(site, lib):
    replace(
        lib / "libcufft.so.10",
        packages.compile_shared("-xc++", "/dev/null", "-Wl,-soname,libcufft.so.10"),
    )
    assert failures(site) == {"libcufft.so.10": "it has no function cufftGetProperty"}


def test_cudnn_8_under_the_name_of_7(site, lib):
    (lib / "libcudnn.so.7").symlink_to("libcudnn.so.8")
    assert failures(site) == {"libcudnn.so.7": "it is libcudnn.so.8 under a false name"}


def test_an_empty_library_that_has_no_version_call(site, lib):
    name = "libnvrtc-builtins.so.11.0"
    replace(lib / name, packages.compile_shared("-xc++", "/dev/null", f"-Wl,-soname,{name}"))
    assert list(failures(site)) == [name]


def test_the_compile_stage(site, lib):
    site.apply("tensorflow==2.4", "--driver", "515.43.04", "--gpu", "RTX 3090")
    checks = site.json("selftest", "--no-gpu")["checks"]
    assert [(c["name"], c["detail"]) for c in checks if c["stage"] == "compile"][:2] == [
        ("nvrtc sm_86", "compiles the kernel for compute_80"),
        ("ptxas sm_86", "assembles NVRTC's PTX for sm_86"),
    ]
    site.env["STANDIN_FAULT"] = "nvrtcCompileProgram:6"
    replace(lib / "../nvvm/libdevice/libdevice.10.bc", b"text")
    (lib / "../bin/ptxas").unlink()
    assert list(failures(site)) == ["nvrtc sm_86", "ptxas sm_86", "libdevice"]


def test_a_missing_part(site, lib):
    (lib / "libcudnn_cnn_infer.so.8").unlink()
    assert list(failures(site)) == ["libcudnn_cnn_infer.so.8"]


def test_the_hosts_copy_does_not_pass_for_the_prefixs(site, lib):
    packages.write_files(
        site.home / "host", {"libcurand.so.10": (lib / "libcurand.so.10").read_bytes()}
    )
    site.env["LD_LIBRARY_PATH"] += f":{site.home}/host"
    site.json("selftest", "--no-gpu")
    (lib / "libcurand.so.10").unlink()
    assert f"{site.home}/host/libcurand.so.10" in failures(site)["libcurand.so.10"]


def test_a_library_that_brings_in_the_hosts(site, lib):
    host = site.home / "host"
    packages.write_files(host, {"libcublasLt.so.11": (lib / "libcublasLt.so.11").read_bytes()})
    flags = [
        "-Wl,--no-as-needed,--disable-new-dtags",
        f"-Wl,-rpath,{host}",
        f"{host}/libcublasLt.so.11",
    ]
    replace(lib / "libcublas.so.11", packages.library("libcublas.so.11", "11.2.0", *flags))
    assert "brings in" in failures(site)["libcublas.so.11"]
