"""Kills, a full disk, missing locks, crowds and shared stores."""

import itertools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.faults import faulty_os
from support.user import BINARY, snapshot

OLD, NEW = "tensorflow==2.3", "tensorflow==2.4"


@pytest.fixture
def upgrade(site, world, serve):
    """Applies the new lock under a fault, with an empty store."""
    site.run("plan", NEW)
    site.apply(OLD, "--no-selftest")
    site.data = None
    site.env["GPUENV_MIRROR"] = serve(folder=world.mirror).url

    def run(**fault):
        shutil.rmtree(site.cache, ignore_errors=True)
        command = site.command("apply", "-p", site.prefix, "--no-selftest", "--jobs", "1")
        env = site.env | {"LD_PRELOAD": faulty_os()} | fault
        return subprocess.run(command, env=env, cwd=site.home, capture_output=True, text=True)

    return run


def whole_version(site):
    return site.json("status", "-p", site.prefix, "--deep")["frameworks"][0]["version"]


@pytest.mark.sweep
def test_a_kill_at_every_commit_step(site, upgrade):
    for step in itertools.count(1):
        if upgrade(OS_KILL_AT=str(step)).returncode == 0:
            break
        assert whole_version(site) == "2.3.4"
        site.apply("--no-selftest")
        assert whole_version(site) == "2.4.4"
        assert not list(site.home.rglob("owner"))
        site.run("rollback", "-p", site.prefix)
    assert step > 50 and whole_version(site) == "2.4.4"


@pytest.mark.sweep
def test_a_full_disk_at_any_point(site, upgrade):
    before = snapshot(site.prefix)
    for step in itertools.count(1):
        result = upgrade(OS_FULL_AT=str(step))
        if result.returncode == 0:
            break
        assert result.returncode == 1 and "No space left on device" in result.stderr
        assert snapshot(site.prefix) == before
        assert not [*site.cache.rglob("staging-*"), *site.cache.glob("store/v1/partial/*")]
    assert step > 150 and whole_version(site) == "2.4.4"


def test_all_is_flushed_before_the_rename_that_publishes_it(site, upgrade):
    assert upgrade(OS_LOG=str(site.home / "log")).returncode == 0
    calls = [line.split("\t") for line in (site.home / "log").read_text().splitlines()]
    published = 0
    for index, (call, source, target) in enumerate(calls):
        if call != "rename" or not Path(target).is_dir():
            continue
        flushed = {path for kind, path, _ in calls[:index] if kind == "fsync"}
        published += 1
        if target == str(site.prefix / "gpu"):
            since = calls[
                max(i for i, c in enumerate(calls) if c[2].endswith("generations/2")) : index
            ]
            assert ["fsync", str(site.prefix / ".gpuenv/generations"), ""] in since
            assert ["fsync", str(site.prefix), ""] in calls[index:]
            continue
        for path in [Path(target), *Path(target).rglob("*")]:
            from_store = "generations" in target and path.is_file() and path.stat().st_nlink > 1
            staged = str(Path(source) / path.relative_to(target))
            assert path.is_symlink() or from_store or staged in flushed
    assert published > 10


def crowd(site, prefixes):
    runs = [site.start("apply", NEW, "--no-selftest", "--prefix", name) for name in prefixes]
    assert [run.communicate()[1] for run in runs if run.wait() != 0] == []
    for name in set(prefixes):
        site.json("status", "-p", name, "--deep")


@pytest.mark.parametrize("prefixes", ["a" * 16, "abcdefghijklmnop"])
def test_sixteen_at_once_fetch_each_archive_once(site, world, serve, prefixes):
    server = serve(folder=world.mirror)
    site.env["GPUENV_MIRROR"] = server.url
    crowd(site, prefixes)
    assert len(server.paths) == len(set(server.paths)) == 2
    assert os.listdir(site.home / "a/.gpuenv/generations") == ["1"]


def test_without_locks_a_crowd_succeeds_and_gc_refuses(site, world, serve):
    site.env.update(
        LD_PRELOAD=faulty_os(), OS_NO_LOCKS="1", GPUENV_MIRROR=serve(folder=world.mirror).url
    )
    crowd(site, "aaaaaaaabbbbcdef")
    before = snapshot(site.cache)
    assert site.error("gc", exit=1)[0] == "no_locks"
    assert snapshot(site.cache) == before


def test_a_read_only_site_store_beneath_the_users(site):
    site.apply(NEW)
    shared = site.cache.rename(site.home / "site")
    subprocess.run(["chmod", "-R", "a-w", shared], check=True)
    site.env["GPUENV_SITE_CACHE_DIR"] = str(shared)
    before = snapshot(shared)
    assert site.json("apply", NEW, "-p", "other")["downloaded"] == []
    assert len(site.json("apply", OLD, "-p", "other")["downloaded"]) == 2
    site.json("gc")
    assert snapshot(shared) == before


def test_a_store_on_another_file_system(site):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as cache:
        site.env["GPUENV_CACHE_DIR"] = cache
        site.apply(NEW)
        assert (site.prefix / "gpu/lib/libcudnn.so.8").stat().st_dev != os.stat(cache).st_dev
        assert site.json("gc")["removed"] == []
    site.json("status", "-p", site.prefix, "--deep")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can play two users")
def test_a_store_shared_by_a_group(site, world):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(world.mirror, folder / "mirror")
        shutil.copy(BINARY, folder / "gpuenv")
        os.chown(folder, 0, 4000)
        folder.chmod(0o2775)

        def apply(uid, request):
            site.run("plan", request, "-o", folder / "lock")
            become = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--groups=4000", "./gpuenv"]
            words = ["apply", "--lock", "lock", "--mirror", "mirror", "-p", f"p{uid}", "--json"]
            env = {"GPUENV_CACHE_DIR": name}
            output = subprocess.check_output([*become, *words], cwd=folder, env=env, umask=0o077)
            return len(json.loads(output)["downloaded"])

        assert [apply(4001, NEW), apply(4002, NEW), apply(4002, OLD), apply(4001, OLD)] == [
            2,
            0,
            2,
            0,
        ]
        assert (folder / "p4001").stat().st_mode & 0o077 == 0
