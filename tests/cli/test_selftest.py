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
    assert site.json("selftest", "--no-gpu")["checks"] == report["checks"]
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
