import ctypes
import json
import os
import struct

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


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_part_is_resumed(site, world, serve, files):
    server = serve(folder=world.mirror)
    out = site.home / "out"
    out.mkdir()
    (out / f"{files[1]}.part").write_bytes((world.mirror / files[1]).read_bytes()[:100])
    assert "aside" not in site.run("fetch", "--to", out, "--mirror", server.url).stderr
    assert contents(out) == {file: (world.mirror / file).read_bytes() for file in files}
    assert dict(server.requests)[f"/{files[1]}"]["Range"] == "bytes=100-"


@pytest.mark.parametrize("remote", [True, False])
def test_a_users_file_of_the_same_name_is_set_aside(site, world, serve, files, remote):
    right = {file: (world.mirror / file).read_bytes() for file in files}
    own = {
        files[0]: b"my build",
        f"{files[0]}.~1~": b"my older build",
        f"{files[0]}.part": right[files[0]] + b"and more",
        f"{files[1]}.part": b"my notes",
        files[2]: bytes(len(right[files[2]])),
    }
    out = site.home / "out"
    out.mkdir()
    for name, content in own.items():
        (out / name).write_bytes(content)
    assert f"{files[0]} has other bytes" in site.run("fetch", "--to", out, "--dry-run").stderr
    site.run("fetch", "--to", out, "--mirror", serve().url, exit=1)
    assert own.items() <= contents(out).items()

    mirror = serve(folder=world.mirror).url if remote else world.mirror
    said = site.run("fetch", "--to", out, "--mirror", mirror).stderr
    new_names = {name: f"{name}.~1~" for name in own if not name.endswith(".~1~")}
    new_names[files[0]] = f"{files[0]}.~2~"
    assert contents(out) == right | {new_names.get(name, name): own[name] for name in own}
    assert all(f"set aside as {name}\n" in said for name in new_names.values())


def test_a_folder_or_a_link_of_the_same_name_is_set_aside(site, world, serve, files):
    out = site.home / "out"
    (out / files[0]).mkdir(parents=True)
    (out / files[0] / "notes").write_text("mine")
    (site.home / "thesis").write_text("mine")
    (out / f"{files[1]}.part").symlink_to(site.home / "thesis")
    (out / files[2]).symlink_to("nowhere")
    site.json("fetch", "--to", out, "--mirror", serve(folder=world.mirror).url)
    assert (out / f"{files[0]}.~1~/notes").read_text() == "mine"
    assert (out / f"{files[1]}.part.~1~").read_text() == "mine"
    assert os.readlink(out / f"{files[2]}.~1~") == "nowhere"


def test_a_wrong_copy_is_read_once(site, world, files):
    copy = site.home / "out" / files[0]
    copy.parent.mkdir()
    copy.write_bytes(bytes((world.mirror / files[0]).stat().st_size))
    libc = ctypes.CDLL(None)
    opened, closed = 0x20, 0x10  # Without the closes between, inotify would merge the opens.
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(copy), opened | closed) > 0
        site.json("fetch", "--to", "out")
        masks = [mask for _, mask, _, _ in struct.iter_unpack("iIII", events.read(4096))]
    assert masks.count(opened) == 1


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
