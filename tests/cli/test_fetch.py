import json
import os

import pytest


@pytest.fixture
def files(site):
    site.run("plan", "tensorflow==2.4", "--driver", "535.54.03", "--gpu", "V100")
    lock = json.loads((site.home / "gpuenv.lock").read_text())
    return sorted(archive["file"] for archive in lock["archives"])


@pytest.mark.parametrize("remote", [True, False])
def test_the_folder_is_then_a_mirror(site, world, serve, files, remote):
    if remote:
        site.env["GPUENV_MIRROR"] = serve(folder=world.mirror).url
    assert site.json("fetch", "--to", "out", "--dry-run")["downloaded"] == files
    assert not (site.home / "out").exists()
    assert site.json("fetch", "--to", "out")["downloaded"] == files
    assert sorted(os.listdir(site.home / "out")) == files and not site.cache.exists()
    site.env["GPUENV_MIRROR"] = "http://127.0.0.1:1"
    assert site.json("fetch", "--to", "out")["downloaded"] == []
    site.apply("--offline", "--mirror", "out")


def test_a_wrong_copy_is_replaced_and_a_part_is_resumed(site, world, serve, files):
    server = serve(folder=world.mirror)
    out = site.home / "out"
    out.mkdir()
    (out / files[0]).write_bytes(b"rot")
    (out / f"{files[1]}.part").write_bytes((world.mirror / files[1]).read_bytes()[:100])
    (out / f"{files[2]}.part").write_bytes(b"not its start")
    site.json("fetch", "--to", out, "--mirror", server.url)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == {
        file: (world.mirror / file).read_bytes() for file in files
    }
    assert dict(server.requests)[f"/{files[1]}"]["Range"] == "bytes=100-"


def test_wrong_bytes_never_get_the_name(site, world, serve, files):
    size = (world.mirror / files[0]).stat().st_size
    server = serve(folder=world.mirror, routes={f"/{files[0]}": b"x" * size})
    assert site.error("fetch", "--to", "out", "--mirror", server.url, exit=1)[0] == "wrong_hash"
    assert not list((site.home / "out").glob(f"{files[0]}*"))


def test_a_requirement_or_a_prefix_serves_as_well(site):
    site.apply("tensorflow==2.3")
    of_prefix = site.json("fetch", "--to", "a", "--prefix", site.prefix)["archives"]
    assert site.json("fetch", "tensorflow==2.3", "--to", "b")["archives"] == of_prefix


def test_bad_usage(site):
    (site.home / "file").touch()
    assert site.error("fetch", "tensorflow==2.4", exit=2)[0] == "usage"
    assert site.error("fetch", "tensorflow==2.4", "--to", "file", exit=2)[0] == "usage"
    assert site.error("fetch", "--to", "out", exit=2)[0] == "no_lock"
