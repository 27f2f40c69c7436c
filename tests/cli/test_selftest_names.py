"""cuDNN 9 opens its parts by their release's number, which its wheels do not name them by."""

import json
import shutil

import pytest
from support import packages

PART = "libcudnn_graph.so"


@pytest.fixture(scope="module")
def wheel_world(tmp_path_factory):
    world = packages.World(tmp_path_factory.mktemp("world"))
    files = {
        "libcudnn.so.9": packages.library("libcudnn.so.9", "9.3.0", f'-DOPENS_PART="{PART}"'),
        f"{PART}.9": packages.library(f"{PART}.9", "9.3.0"),
    }
    wheel = packages.under("nvidia/cudnn/lib", files) | {"c.dist-info/License.txt": b"terms"}
    world.add("cudnn", "9.3.0.75", "11", "nvidia_cudnn_cu11-9.3.0.75-py3-none-any.whl", wheel)
    return world


@pytest.mark.parametrize("release", ["9.3.0", "9.3"])
def test_a_system_copy_of_the_same_cudnn_does_not_win(user, wheel_world, release):
    user.data, user.env["GPUENV_MIRROR"] = wheel_world.data, str(wheel_world.mirror)
    copy = {f"{PART}.{release}": packages.library(f"{PART}.9", "9.3.0")}
    packages.write_files(user.home / "system", copy)
    user.env["LD_LIBRARY_PATH"] += f":{user.home}/system"
    user.apply("cudnn==9.3", "cuda==11.0")
    lib = user.prefix / "gpu/lib"
    for name in ("9", "9.3", "9.3.0"):
        assert (lib / f"{PART}.{name}").samefile(lib / f"{PART}.9")
    assert user.apply("cudnn==9.3", "cuda==11.0")["changed"] is False


def test_the_next_generation_of_an_older_prefix_gets_the_names(user, wheel_world):
    user.data, user.env["GPUENV_MIRROR"] = wheel_world.data, str(wheel_world.mirror)
    user.apply("cudnn==9.3", "cuda==11.0")
    record = user.prefix / "gpu/inventory.json"
    inventory = json.loads(record.read_text())
    inventory["items"] = [item for item in inventory["items"] if ".so.9.3" not in item["path"]]
    record.unlink()
    record.write_text(json.dumps(inventory))
    for link in user.prefix.glob("gpu/lib/*.so.9.3*"):
        link.unlink()
    user.json("status", "--prefix", user.prefix)

    shutil.rmtree(user.cache)
    assert user.apply("--offline")["downloaded"] == []
    assert (user.prefix / f"gpu/lib/{PART}.9.3.0").is_file()


def test_cublas_brings_the_nvrtc_that_it_opens(user):
    lock = user.json("plan", "cutensor==2.4")
    assert {"libcublasLt.so.13", "libnvrtc.so.13"} <= set(lock["sonames"])
