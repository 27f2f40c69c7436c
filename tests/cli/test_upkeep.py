"""status, rollback, remove and gc."""

import os
import shutil
import subprocess

import pytest
from support.user import snapshot

OLD, NEW = "tensorflow==2.3", "tensorflow==2.4"


@pytest.fixture
def two(site):
    site.apply(OLD)
    site.apply(NEW)
    site.env["GPUENV_PREFIX"] = str(site.prefix)
    return site


def drift(site, *flags):
    return [(item["kind"], item["path"]) for item in site.json("status", *flags, exit=1)["drift"]]


def overwrite(path, keep_time=False):
    file = path.resolve()
    before = file.stat()
    file.chmod(0o644)
    with file.open("r+b") as stream:
        stream.write(b"rot")
    if keep_time:
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def used_bytes(folder):
    files = [path.lstat() for path in folder.rglob("*") if path.is_symlink() or path.is_file()]
    return sum({status.st_ino: status.st_blocks * 512 for status in files}.values())


def test_status_shows_generations_and_each_kind_of_drift(two):
    report = two.json("status", "--deep")
    assert [(g["number"], g["current"]) for g in report["generations"]] == [(1, False), (2, True)]
    assert report["versions"]["cuda"] == "11.0.3" and report["drift"] == []
    (two.prefix / "gpu/lib/libcufft.so.10").unlink()
    (two.prefix / "gpu/bin/mine").write_text("")
    overwrite(two.prefix / "gpu/lib/libcudart.so")
    assert sorted(drift(two)) == [
        ("added", "bin/mine"),
        ("changed", "lib/libcudart.so.11.0.221"),
        ("missing", "lib/libcufft.so.10"),
    ]


@pytest.mark.parametrize("keep_time", [False, True])
def test_a_damaged_file_reaches_no_other_prefix_and_is_healed(two, keep_time):
    content = (two.prefix / "gpu/lib/libcudnn.so.8").read_bytes()
    overwrite(two.prefix / "gpu/lib/libcudnn.so.8", keep_time)
    if keep_time:
        two.json("status")
        assert drift(two, "--deep") == [("changed", "lib/libcudnn.so.8.0.5")]
    two.json("apply", NEW, "-p", "other")
    assert (two.home / "other/gpu/lib/libcudnn.so.8").read_bytes() == content
    assert two.apply()["downloaded"] == []
    two.json("status", "--deep")


def test_a_moved_prefix_is_mended_with_no_store_and_no_network(two):
    shutil.rmtree(two.cache)
    two.prefix = two.prefix.rename(two.home / "moved")
    two.env.update(GPUENV_PREFIX=str(two.prefix), GPUENV_MIRROR="/nowhere")
    assert drift(two) == [("moved", str(two.prefix))]
    two.apply()
    two.json("status", "--deep")


def test_rollback_returns_to_what_was_current_before(two):
    assert two.json("rollback", "--dry-run")["generation"] == 1
    assert two.json("status")["generation"] == 2
    two.json("rollback")
    assert (two.prefix / "gpu/lib/libcudnn.so.7").exists()
    assert two.error("rollback", exit=1)[0] == "no_generation"
    assert two.apply(NEW)["generation"] == 3
    assert two.json("rollback")["generation"] == 1
    (two.prefix / ".gpuenv/generations/2/lib/libcudnn.so.8").unlink()
    assert two.error("rollback", "--to", "2", exit=1)[0] == "drift"
    assert two.json("rollback", "--to", "3")["generation"] == 3


def test_remove_takes_only_what_gpuenv_made(two):
    (two.prefix / "notes").write_text("mine")
    (two.prefix / "gpu/bin/tool").write_text("mine")
    before = snapshot(two.prefix)
    planned = two.json("remove", "--dry-run")
    assert snapshot(two.prefix) == before
    assert two.json("remove") == planned | {"dry_run": False}
    left = [path.name for path in two.prefix.rglob("*") if not path.is_dir()]
    assert sorted(left) == ["notes", "tool"] and len(planned["kept"]) == 1
    assert two.error("remove", "-p", "machine", exit=2)[0] == "not_a_prefix"


def test_gc_keeps_what_any_generation_uses_and_counts_true_bytes(two):
    (two.cache / "store/v1/notes").write_text("mine")
    assert two.json("gc")["removed"] == []
    before = used_bytes(two.home)
    planned = two.json("gc", "--old-generations", "--dry-run")
    assert used_bytes(two.home) == before
    assert two.json("gc", "--old-generations") == planned | {"dry_run": False}
    assert planned["freed_bytes"] == before - used_bytes(two.home) > 100_000
    assert os.listdir(two.prefix / ".gpuenv/generations") == ["2"]
    assert two.json("apply", NEW, "-p", "other")["downloaded"] == []

    two.json("remove")
    (two.home / "other").rename(two.home / "moved")
    assert two.json("gc")["removed"] == []
    subprocess.run(["rm", "-rf", two.home / "moved"], check=True)
    two.json("gc")
    assert not list(two.cache.rglob("lib*")) and (two.cache / "store/v1/notes").exists()
    assert os.listdir(two.prefix) == []
