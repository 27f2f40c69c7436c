"""The limits of docs/limits.md on archives, each on both sides, under caps on memory and time."""

import bz2
import hashlib
import io
import json
import lzma
import subprocess
import tarfile
import zipfile

import pytest
from support.packages import tar_bytes, write_archive
from support.user import REPOSITORY, slow

MEMBERS = 100_000
GIB = 2**30


class Installer:
    """Installs one archive's include/ by a lock that vouches for it."""

    def __init__(self, user):
        self.user = user
        self.mirror = user.home / "mirror"
        self.mirror.mkdir()
        self.headers = user.prefix / "gpu/include"

    def words(self, name, size=None):
        content = (self.mirror / name).read_bytes()
        lock = json.loads((REPOSITORY / "tests/fixtures/schema-1/tf-2.4.lock").read_text())
        part = {"component": "headers", "version": "11.0", "place": {"include/": "include"}}
        archive = {
            "file": name,
            "sha256": hashlib.sha256(content).hexdigest(),
            "size": len(content),
        }
        archive["parts"] = [part | {"size": size}]
        lock.update(archives=[lock["archives"][0] | archive], sonames=[])
        (self.user.home / "lock").write_text(json.dumps(lock))
        flags = ["--lock", "lock", "--mirror", self.mirror, "--no-selftest"]
        return ["apply", "-p", self.user.prefix, *flags]

    def installs(self, name, *flags, size=None):
        self.user.json(*self.words(name, size), *flags)
        assert self.user.json("status", "-p", self.user.prefix, "--deep")["drift"] == []

    def refuses(self, name, *flags, size=None):
        code, text = self.user.error(*self.words(name, size), *flags, exit=1)
        assert name in text and not self.user.prefix.exists()
        assert not list(self.user.cache.rglob("staging-*"))
        return code, text


@pytest.fixture
def installer(user):
    user.cap(megabytes=600, seconds=300)
    return Installer(user)


def header(name, size=0):
    entry = tarfile.TarInfo(name)
    entry.size = size
    return entry.tobuf(tarfile.GNU_FORMAT)


def zstd(content, *flags):
    return subprocess.check_output(["zstd", "-q", *flags], input=content)


def write_conda(path, frames):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("pkg-a.tar.zst", frames)


def write_many(path, count):
    """One wanted member and many others. Equal streams, one after another, are quick to make."""
    if path.suffix == ".whl":
        with zipfile.ZipFile(path, "w") as archive:
            for name in ["include/a.h", *map(str, range(count - 1))]:
                archive.writestr(zipfile.ZipInfo(name), b"")
        return
    pack = {".bz2": bz2.compress, ".xz": lzma.compress, ".conda": zstd}[path.suffix]
    thousands, rest = divmod(count - 1, 1000)
    packed = pack(header("other") * 1000) * thousands
    packed += pack(header("other") * rest + header("include/a.h") + bytes(1024))
    write_conda(path, packed) if path.suffix == ".conda" else path.write_bytes(packed)


@pytest.mark.parametrize("name", ["a.whl", "a.conda", "a.tar.bz2", "a.tar.xz"])
def test_members(installer, name):
    write_many(installer.mirror / name, MEMBERS + 1)
    code, text = installer.refuses(name)
    assert code == "archive_too_large" and "more than 100000 members" in text
    write_many(installer.mirror / name, MEMBERS)
    installer.installs(name)
    assert (installer.headers / "a.h").exists()


# Both make an inventory past the 8 MiB that other JSON may have.
@pytest.mark.parametrize(
    ("count", "length"), [(9_000, 1000), pytest.param(MEMBERS, 40, marks=slow)]
)
@pytest.mark.sweep
def test_many_members_are_installed_checked_removed_and_collected(installer, count, length):
    user = installer.user
    folder = "/".join(["d" * (length // 4 - 8)] * 4)
    tar = b"".join(header(f"include/{folder}/{number:06}.h") for number in range(count))
    write_conda(installer.mirror / "a.conda", zstd(tar + bytes(1024)))
    installer.installs("a.conda")
    assert (user.prefix / "gpu/inventory.json").stat().st_size > 8 << 20
    assert len(list((installer.headers / folder).iterdir())) == count
    assert not user.json(*installer.words("a.conda"))["changed"]
    assert user.json("gc")["removed"] == []
    assert user.json("remove", "-p", user.prefix)["kept"] == []
    assert user.json("gc")["kept"] == []
    assert not list(user.home.rglob("*.h"))


def write_zeros(path, size):
    """A member of that many zeros, behind a wanted one of one byte."""
    piece = 64 << 20
    start = header("include/a.h", 1) + bytes(512) + header("zeros", size)
    write_conda(path, zstd(start) + zstd(bytes(piece)) * (size // piece + 2))


def test_unpacked_size_above(installer):
    write_zeros(installer.mirror / "a.conda", 32 * GIB)
    code, text = installer.refuses("a.conda")
    assert code == "archive_too_large" and "more than 32 GiB" in text


@slow
def test_unpacked_size_below(installer):
    write_zeros(installer.mirror / "a.conda", 32 * GIB - 1)
    installer.installs("a.conda")


@pytest.mark.parametrize("name", ["a.whl", "a.conda", "a.tar.bz2", "a.tar.xz"])
def test_the_size_that_the_lock_states(installer, name):
    write_archive(installer.mirror / name, {"include/a.h": bytes(600), "include/b.h": bytes(400)})
    assert "more than the stated 999 bytes" in installer.refuses(name, size=999)[1]
    installer.installs(name, size=1000)


@pytest.mark.parametrize("name", ["a.whl", "a.tar.bz2"])
@pytest.mark.parametrize(
    ("longest", "said"),
    [("n" * 255, "255 bytes"), ("dir/" * 253 + "name", "1024 bytes")],
    ids=["name", "path"],
)
def test_the_length_of_a_members_name(installer, name, longest, said):
    write_archive(installer.mirror / name, {f"include/{longest}x": b"text"})
    code, text = installer.refuses(name)
    assert code == "bad_archive" and said in text
    write_archive(installer.mirror / name, {f"include/{longest}": b"text"})
    installer.installs(name)
    assert (installer.headers / longest).read_bytes() == b"text"


@pytest.mark.parametrize(
    ("names", "said"),
    [
        ([b"include/a\nb"], "control character"),
        ([b"include/a\0b"], "control character"),
        ([b"include/a\xffb"], "not UTF-8"),
        ([b"include/a", b"include/a/b"], "both a file and a folder"),
        ([b"include/a/b", b"include/a"], "both a file and a folder"),
    ],
)
def test_names_that_could_not_be_kept(installer, names, said):
    buffer = io.BytesIO()
    # Python would mend these names, so they are put in afterwards.
    marks = {chr(ord("A") + i).encode() * len(name): name for i, name in enumerate(names)}
    with zipfile.ZipFile(buffer, "w") as archive:
        for mark in marks:
            archive.writestr(mark.decode(), b"text")
    content = buffer.getvalue()
    for mark, name in marks.items():
        content = content.replace(mark, name)
    (installer.mirror / "a.whl").write_bytes(content)
    code, text = installer.refuses("a.whl")
    assert code == "bad_archive" and said in text


def xz_with_dictionary(megabytes):
    """Only the header names that size; really packing with it would take gigabytes."""
    packed = bytearray(lzma.compress(tar_bytes({"include/a.h": b"text"}), preset=0))
    assert packed[12:16] == b"\x02\x00\x21\x01"
    packed[16] = {192: 31, 256: 32, 384: 33}[megabytes]
    packed[20:24] = zipfile.crc32(packed[12:20]).to_bytes(4, "little")
    return packed


@pytest.mark.parametrize(
    ("jobs", "limit", "below", "above"), [(1, 256, 192, 256), (6, 270, 256, 384)]
)
def test_the_memory_of_the_xz_decoder(installer, jobs, limit, below, above):
    (installer.mirror / "a.tar.xz").write_bytes(xz_with_dictionary(above))
    assert f"more than {limit} MiB" in installer.refuses("a.tar.xz", "--jobs", jobs)[1]
    (installer.mirror / "a.tar.xz").write_bytes(xz_with_dictionary(below))
    installer.installs("a.tar.xz", "--jobs", jobs)


def test_the_window_of_the_zstd_decoder(installer):
    tar = tar_bytes({"include/a.h": b"text"})
    write_conda(installer.mirror / "a.conda", zstd(tar, "--long=28"))
    assert "too much memory" in installer.refuses("a.conda")[1]
    write_conda(installer.mirror / "a.conda", zstd(tar, "--long=27"))
    installer.installs("a.conda")


@pytest.mark.threaded
@pytest.mark.parametrize("name", ["a.whl", "a.tar.bz2", "a.tar.xz"])
@pytest.mark.parametrize(("allowed", "refused"), [(1, 0), (1024, 1025)])
def test_jobs(installer, name, allowed, refused):
    members = {f"include/{number}.h": str(number).encode() * 2000 for number in range(40)}
    write_archive(installer.mirror / name, members)
    if name.endswith(".bz2"):  # In many blocks, so that they are decoded side by side.
        tar = tar_bytes(members)
        pieces = [tar[start : start + 8192] for start in range(0, len(tar), 8192)]
        (installer.mirror / name).write_bytes(b"".join(map(bz2.compress, pieces)))
    assert "1 to 1024" in installer.user.error(*installer.words(name), "-j", refused, exit=2)[1]
    installer.installs(name, "-j", allowed)
    assert {f"include/{f.name}": f.read_bytes() for f in installer.headers.iterdir()} == members
