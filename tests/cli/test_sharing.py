"""Prefixes and stores that others use too, and prefixes that are carried elsewhere."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.user import needs_root
from support.wheels import PYTHON, as_researcher

OLD, NEW = "tensorflow==2.3", "tensorflow==2.4"


def modes(folder):
    """What the group and others may do with the folders, programs and other files in it."""
    paths = [folder, *(path for path in folder.rglob("*") if not path.is_symlink())]
    return {
        (path.is_dir() or os.access(path, os.X_OK), path.stat().st_mode & 0o077) for path in paths
    }


def apply(site, request, umask, *words):
    site.run("apply", request, *words, "--no-selftest", "-p", site.prefix, umask=umask)
    return (site.prefix / "gpu").resolve()


def test_a_public_prefix_stays_public_under_a_private_umask(site):
    before = modes(apply(site, OLD, 0o022))
    assert (
        modes(apply(site, NEW, 0o077, "--modulefile", "modules/m"))
        == before
        == {(True, 0o055), (False, 0o044)}
    )
    assert modes(site.home / "modules") == before


def test_a_private_prefix_stays_private(site):
    apply(site, OLD, 0o077)
    assert apply(site, NEW, 0o022).stat().st_mode & 0o077 == 0


def test_a_public_prefix_from_a_private_store_is_public(site):
    site.run("apply", NEW, "--no-selftest", "-p", "private", umask=0o077)
    assert modes(apply(site, NEW, 0o022)) == {(True, 0o055), (False, 0o044)}
    site.json("status", "-p", "private", "--deep")


@needs_root
def test_a_prefix_keeps_its_group(site):
    apply(site, OLD, 0o027)
    subprocess.run(["chgrp", "-R", "4000", site.prefix], check=True)
    site.wrapper = [site.wrapper[0], "--groups=4000", *site.wrapper[1:]]
    generation = apply(site, NEW, 0o077)
    folders = [generation, *(p for p in generation.rglob("*") if p.is_dir() and not p.is_symlink())]
    assert {(p.stat().st_gid, p.stat().st_mode & 0o077) for p in folders} == {(4000, 0o050)}
    assert (generation / "lib/libcudnn.so.8").stat().st_mode & 0o004


@pytest.fixture
def public():
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


def test_a_shared_prefix_gets_a_python_that_others_can_reach(site, public):
    user = as_researcher(site)
    private = public / "home"
    (private / "bin").mkdir(parents=True)
    private.chmod(0o700)
    python = private / f"bin/python{PYTHON}"
    shutil.copy(sys.executable, python)
    user.env["PATH"] = f"{python.parent}:{user.env['PATH']}"

    def chosen(prefix, *words):
        report = user.json("apply", "--install-framework", "--dry-run", "-p", prefix, *words)
        venv = next(a["subject"] for a in report["actions"] if "venv" in a["subject"])
        return venv.split()[-1], [warning["code"] for warning in report["warnings"]]

    assert chosen(public / "tf") == (f"/usr/bin/python{PYTHON}", [])
    assert chosen(public / "tf", "--python", python) == (str(python), ["private_python"])
    assert chosen(private / "tf") == (str(python), [])


def stored(site):
    return {path.name for path in Path(site.env["GPUENV_CACHE_DIR"]).rglob("libcudnn.so*")}


@pytest.fixture
def copies(site):
    """The store is on another file system, so no hard link tells what a prefix uses."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as cache:
        site.env["GPUENV_CACHE_DIR"] = cache
        site.json("apply", OLD, "--no-selftest", "-p", "gone")
        shutil.rmtree(site.home / "gone")
        site.apply(NEW, "--no-selftest")
        yield site


@pytest.mark.parametrize(
    "hidden", ["..", ".gpuenv", ".gpuenv/generations", ".gpuenv/generations/1"]
)
def test_gc_keeps_what_a_prefix_that_it_cannot_see_uses(copies, hidden):
    (copies.prefix / hidden).chmod(0)
    assert [warning["code"] for warning in copies.json("gc")["warnings"]] == ["unseen_prefix"]
    assert stored(copies) == {"libcudnn.so.8.0.5"}


def test_gc_frees_nothing_if_such_a_prefix_has_left_no_list(copies):
    shutil.rmtree(Path(copies.env["GPUENV_CACHE_DIR"]) / "store/v1/uses")
    copies.prefix.parent.chmod(0)
    assert "nothing is freed" in copies.run("gc").stderr and len(stored(copies)) == 2


def test_a_removed_prefix_holds_nothing_back_from_behind_a_closed_door(copies):
    copies.run("remove", "-p", copies.prefix)
    copies.prefix.parent.chmod(0)
    assert copies.json("gc")["warnings"] == [] and stored(copies) == set()


@pytest.mark.parametrize(
    "damage", [lambda t: t[:-20], lambda t: t.replace('"schema": 1', '"schema": 9')]
)
def test_a_damaged_lock_does_not_block_gc(copies, damage):
    lock = (copies.prefix / "gpuenv.lock").resolve()
    lock.chmod(0o644)
    lock.write_text(damage(lock.read_text()))
    assert str(lock) in copies.run("gc").stderr
    assert stored(copies) == {"libcudnn.so.8.0.5"}


def test_an_entry_that_cannot_be_deleted_does_not_block_gc(copies):
    copies.run("remove", "-p", copies.prefix)
    first = min(Path(copies.env["GPUENV_CACHE_DIR"]).rglob("libcudnn.so*"))
    first.parent.chmod(0o555)
    assert copies.json("gc", exit=1)["error"]["code"] == "permission_denied"
    assert stored(copies) == {first.name}


CARRIERS = {
    "tar": 'mkdir "$1" && tar -cf - -C "$0" . | tar -xf - -C "$1"',
    "tar, no times": 'mkdir "$1" && tar -cf - -C "$0" . | tar -xmf - -C "$1"',
    "cp -a": 'cp -a "$0" "$1"',
    "cp -r": 'cp -r "$0" "$1"',
}


@pytest.fixture(params=CARRIERS)
def carried(request, site):
    """Returns a copy of a prefix of two generations. The store and the mirror are gone."""
    site.apply(OLD, "--no-selftest")
    site.apply(NEW, "--no-selftest", "--modulefile", "m.lua")
    subprocess.run(
        ["sh", "-c", CARRIERS[request.param], site.prefix, site.home / "copy"], check=True
    )
    shutil.rmtree(site.cache)
    site.env["GPUENV_MIRROR"] = "/nowhere"
    return site.home / "copy"


def test_a_prefix_that_is_restored_to_its_place_is_sound(site, carried):
    shutil.rmtree(site.prefix)
    carried.rename(site.prefix)
    assert site.json("status", "-p", site.prefix)["drift"] == []
    assert site.apply()["changed"] is False
    assert site.json("rollback", "-p", site.prefix)["generation"] == 1
    assert site.json("remove", "-p", site.prefix)["kept"] == [] and os.listdir(site.prefix) == []


def test_a_copy_is_mended_offline_and_leaves_the_original_alone(site, carried):
    assert site.json("status", "-p", carried, exit=1)["drift"] == [
        {"path": str(carried), "kind": "moved"}
    ]
    assert site.json("apply", "-p", carried)["downloaded"] == []
    site.json("status", "-p", carried, "--deep")
    assert site.run("run", "-p", carried, "--", "printenv", "CUDA_HOME").stdout.startswith(
        str(carried)
    )
    assert site.json("remove", "-p", carried)["kept"] == [] and os.listdir(carried) == []
    assert site.json("status", "-p", site.prefix, "--deep")["used_by"] == [str(site.home / "m.lua")]
