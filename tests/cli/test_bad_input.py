"""Every fault gives a clear error, and leaves the prefix as it was."""

import bz2
import hashlib
import json
import shutil
import subprocess
import tarfile
import types
import zipfile

import pytest
from support import packages
from support.user import snapshot

TF = "tensorflow==2.4"
TOOLKIT = "cudatoolkit-11.0.3-small_0.conda"
CUDNN = "cudnn-8.0.5.39-small_0.tar.bz2"
WHEEL = "nvidia_cuda_nvcc_cu11-11.8.89-py3-none-any.whl"
MAIN = "lib/libcudnn.so.8.0.5"


class Upgrade:
    """A prefix that holds 2.3, a lock for 2.4, and a private mirror to spoil."""

    def __init__(self, site, world):
        self.site, self.world = site, world
        site.apply("tensorflow==2.3")
        site.run("plan", TF, "--driver", "515.43.04")
        self.lock = site.home / "gpuenv.lock"
        self.mirror = shutil.copytree(world.mirror, site.home / "mirror")
        site.env["GPUENV_MIRROR"] = str(self.mirror)

    def trust(self, file):
        """Makes the lock vouch for the file as it is now."""
        content = (self.mirror / file).read_bytes()
        lock = json.loads(self.lock.read_text())
        archive = next(archive for archive in lock["archives"] if archive["file"] == file)
        archive.update(sha256=hashlib.sha256(content).hexdigest(), size=len(content))
        self.lock.write_text(json.dumps(lock))

    def repack(self, file, changes):
        members = self.world.members[file] | changes
        packages.write_archive(
            self.mirror / file, {k: v for k, v in members.items() if v is not None}
        )
        self.trust(file)

    def refused(self, exit=1):
        before = snapshot(self.site.prefix)
        result = self.site.error("apply", "--prefix", self.site.prefix, exit=exit)
        assert snapshot(self.site.prefix) == before
        assert not list(self.site.cache.rglob("staging-*"))
        self.site.error("apply", "--prefix", "new/prefix", exit=exit)
        assert not (self.site.home / "new").exists()
        return result


@pytest.fixture
def upgrade(site, world):
    return Upgrade(site, world)


@pytest.mark.parametrize("remote", [False, True])
@pytest.mark.parametrize(
    ("spoil", "code", "said"),
    [
        (lambda b: b[:-1] + bytes([b[-1] ^ 1]), "wrong_hash", "wrong SHA-256"),
        (lambda b: b[: len(b) // 2], "wrong_size", "cut short"),
        (lambda b: b + b"x", "wrong_size", "larger"),
        (lambda b: b"<!DOCTYPE html><title>Sign in</title>", "not_an_archive", "HTML page"),
    ],
)
def test_wrong_bytes(upgrade, serve, remote, spoil, code, said):
    file = upgrade.mirror / CUDNN
    file.write_bytes(spoil(file.read_bytes()))
    if remote:
        upgrade.site.env["GPUENV_MIRROR"] = serve(folder=upgrade.mirror).url
    got, text = upgrade.refused()
    assert got == code and said in text and CUDNN in text


@pytest.mark.parametrize("file", [TOOLKIT, CUDNN, WHEEL])
def test_a_cut_archive_with_the_right_hash(upgrade, file):
    content = (upgrade.mirror / file).read_bytes()
    (upgrade.mirror / file).write_bytes(content[: len(content) // 2])
    upgrade.trust(file)
    code, text = upgrade.refused()
    assert code == "bad_archive" and file in text


@pytest.mark.parametrize(
    ("file", "name", "content"),
    [
        (CUDNN, "../../../../../escaped", b"x"),
        (CUDNN, "{home}/escaped", b"x"),
        (CUDNN, "lib/out", (tarfile.SYMTYPE, "../../escaped")),
        (CUDNN, "lib/out", (tarfile.SYMTYPE, "/escaped")),
        (CUDNN, "lib/out", (tarfile.LNKTYPE, "../escaped")),
        (TOOLKIT, "lib/../../escaped", b"x"),
        (WHEEL, "../escaped", b"x"),
    ],
)
def test_a_member_or_link_that_leaves_its_folder(upgrade, file, name, content):
    upgrade.repack(file, {name.format(home=upgrade.site.home): content})
    code, text = upgrade.refused()
    assert code == "unsafe_archive" and "escaped" in text
    assert not list(upgrade.site.home.rglob("escaped"))


@pytest.mark.parametrize(
    ("content", "code", "said"),
    [
        (lambda: None, "bad_archive", f"holds no file {MAIN}"),
        (lambda: bytes(10**7), "bad_archive", "more than the stated"),
        (lambda: packages.library("libcudnn.so.9", "9.1.0"), "bad_archive", "soname libcudnn.so.8"),
        (
            lambda: packages.library("libcudnn.so.8", "8.2.0"),
            "selftest_failed",
            "reports version 8.2.0",
        ),
        (
            lambda: packages.library("libcudnn.so.8", "8.0.5", "-DABORTS", "-s"),
            "selftest_failed",
            "crashed",
        ),
    ],
)
def test_an_archive_that_is_not_what_the_lock_says(upgrade, content, code, said):
    upgrade.repack(CUDNN, {MAIN: content()})
    got, text = upgrade.refused()
    assert got == code and said in text


def header(name, size):
    entry = tarfile.TarInfo(name)
    entry.size = size
    return entry.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize(
    ("tar", "said"),
    [
        (lambda: header("bomb", 2**40) + bytes(10**6), "more than 32 GiB"),
        (lambda: header("empty", 0) * 100_001, "more than 100000 members"),
    ],
)
def test_an_archive_past_the_limits_is_refused_in_little_memory(upgrade, tar, said):
    content = tar()
    piece = 512 * 200  # Equal streams, one after another, are quick to make.
    packed = bz2.compress(content[:piece]) + bz2.compress(content[piece : 2 * piece]) * (
        len(content) // piece
    )
    (upgrade.mirror / CUDNN).write_bytes(packed)
    upgrade.trust(CUDNN)
    upgrade.site.wrapper = [*upgrade.site.wrapper, "prlimit", "--data=400000000", "--stack=2000000"]
    code, text = upgrade.refused()
    assert code == "archive_too_large" and said in text


def test_an_endless_lock_is_refused_in_little_memory(site):
    site.wrapper = [*site.wrapper, "prlimit", "--data=200000000"]
    assert "larger than 8 MiB" in site.error("apply", "--lock", "/dev/zero", "-p", "p", exit=2)[1]


def test_a_wheel_that_was_written_as_a_stream_is_read_too(upgrade):
    with (upgrade.mirror / WHEEL).open("wb") as file:
        pipe = types.SimpleNamespace(write=file.write, flush=file.flush)
        with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED) as wheel:
            for name, content in upgrade.world.members[WHEEL].items():
                wheel.writestr(name, content)
    upgrade.trust(WHEEL)
    upgrade.site.apply()
    assert (upgrade.site.prefix / "gpu/bin/ptxas").read_bytes() == packages.ptxas("11.8.89")


def test_a_missing_archive(upgrade):
    (upgrade.mirror / CUDNN).unlink()
    code, text = upgrade.refused()
    assert code == "not_found" and "GPUENV_MIRROR" in text


@pytest.mark.parametrize(
    ("spoil", "code", "said"),
    [
        (lambda t: t[: len(t) // 2], "bad_lock", "not valid JSON"),
        (lambda t: "", "bad_lock", "empty"),
        (lambda t: "[" * 100000, "bad_lock", "nested"),
        (lambda t: t.replace('  "arch"', '<<<<<<< HEAD\n  "arch"'), "bad_lock", "merge conflict"),
        (
            lambda t: t.replace('"schema": 1', '"schema": 99, "new": 1'),
            "newer_schema",
            "upgrade gpuenv",
        ),
        (lambda t: t.replace('"sha256": "', '"sha256": "../'), "bad_lock", "archives[0].sha256"),
        (lambda t: t.replace('"file": "', '"file": "../'), "bad_lock", "archives[0].file"),
        (lambda t: t.replace(': "lib"', ': "../lib"'), "bad_lock", "not a plain relative path"),
        (lambda t: t.replace('"archives"', '"archive"'), "bad_lock", "did you mean 'archives'?"),
    ],
)
def test_a_malformed_or_newer_lock(upgrade, spoil, code, said):
    upgrade.lock.write_text(spoil(upgrade.lock.read_text()))
    got, text = upgrade.refused(exit=2)
    assert got == code and said in text and "gpuenv.lock" in text


def test_space_is_checked_before_any_download(upgrade, serve):
    lock = json.loads(upgrade.lock.read_text())
    lock["archives"][0]["parts"] = [lock["archives"][0]["parts"][0] | {"size": 2**38}] * 4000
    upgrade.lock.write_text(json.dumps(lock))
    server = serve(folder=upgrade.mirror)
    upgrade.site.env["GPUENV_MIRROR"] = server.url
    code, text = upgrade.refused()
    assert code == "no_space" and "GPUENV_CACHE_DIR" in text and server.paths == []


def test_a_write_that_fails_for_lack_of_room(upgrade):
    upgrade.site.wrapper = [*upgrade.site.wrapper, "prlimit", "--fsize=4096"]
    assert upgrade.refused()[0] == "no_space"


def test_a_really_full_disk(site):
    if subprocess.run(["unshare", "-Urm", "true"], capture_output=True).returncode != 0:
        pytest.skip("this system allows no private mounts")
    (site.home / "small").mkdir()
    # There is room by the check's count, but the disk runs out of inodes while it is staged.
    script = 'mount -t tmpfs -o size=8m,nr_inodes=20 tmpfs small && "$@"; code=$?; ls -A small; exit $code'
    site.wrapper = ["unshare", "-Urm", "sh", "-c", script, "sh"]
    result = site.run("apply", TF, "--prefix", "small/tf", exit=1)
    assert "No space left on device" in result.stderr and result.stdout == ""


def test_an_unwritable_prefix(site):
    site.prefix.mkdir(parents=True, mode=0o555)
    code, text = site.error("apply", TF, "--prefix", site.prefix, exit=1)
    assert code == "permission_denied" and str(site.prefix) in text
    assert not site.cache.exists()


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("a:b", "at every ':'"),
        ("a;b", "at every ';'"),
        ("$LIB", "'$LIB'"),
        ("x${ORIGIN}y", "ORIGIN"),
        ("a\nb", "control"),
    ],
)
def test_a_path_that_the_loader_cannot_take(site, name, said):
    code, text = site.error("apply", TF, "--prefix", name, exit=2)
    assert code == "bad_prefix" and said in text
    assert not (site.home / name).exists()


def test_an_empty_prefix_does_not_mean_the_active_one(site):
    site.env["GPUENV_PREFIX"] = str(site.prefix)
    assert site.error("apply", TF, "--prefix", "", exit=2)[0] == "usage"
