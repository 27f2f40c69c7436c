"""Cut and hostile input for `gpuenv inspect`."""

import os
import re
import struct
import zipfile

import pytest
from support.elf import elf, fatbin, write
from support.gpu_code import compressed_bundle, gpu_wheel

CODE = fatbin([80])[".nv_fatbin"]


def sound():
    return elf("k.so", needs=["libcudart.so.12"], sections=fatbin([80]))


def patched(content, at, form, *values):
    copy = bytearray(content)
    struct.pack_into(form, copy, at, *values)
    return bytes(copy)


BAD_FILES = {
    "it is empty": lambda: b"",
    "it is not an ELF file": lambda: b"INPUT(libk.so.1)\n",
    "it is a Git LFS pointer": lambda: b"version https://git-lfs.github.com/spec/v1\n",
    "it is a 32-bit file": lambda: patched(sound(), 4, "B", 1),
    "it is cut short": lambda: sound()[:-1],
    "its GPU code is damaged": lambda: elf("k.so", sections={".nv_fatbin": CODE[:-9]}),
    "GPU code is damaged": lambda: elf(
        "k.so",
        sections={".hip_fatbin": compressed_bundle(["gfx90a"], 1, "zstd")[".hip_fatbin"][:30]},
    ),
    "more than 128 KiB": lambda: elf("k.so", needs=["a" * 4000 + str(n) for n in range(40)]),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_elf_file_is_named_with_its_fault(user, cause):
    path = write(user.home / "k.so", BAD_FILES[cause]())
    code, text = user.error("inspect", path, exit=2)
    assert code == "bad_binary"
    assert text.startswith(f"cannot read {path}: ")
    assert cause in text


def test_what_is_no_file_is_refused_without_waiting(user):
    os.mkfifo(user.home / "pipe")
    assert "neither a file nor a folder" in user.error("inspect", "pipe", exit=2)[1]
    assert "no such file" in user.error("inspect", "absent.whl", exit=2)[1]
    assert user.error("inspect", exit=2)[0] == "usage"
    write(user.home / "closed.so", sound()).chmod(0)
    assert "Permission denied" in user.error("inspect", "closed.so", exit=2)[1]


def entry(wheel):
    return wheel.index(b"PK\1\2")


def repeated(wheel, count):
    """A directory whose entries all name the first member's bytes."""
    one = wheel[entry(wheel) : wheel.index(b"PK\1\2", entry(wheel) + 1)]
    end = struct.pack("<4s4xHHII2x", b"PK\5\6", count, count, len(one) * count, entry(wheel))
    return wheel[: entry(wheel)] + one * count + end


def zip64_end(wheel, count, size):
    record = struct.pack("<4s28xQQQ", b"PK\6\6", count, size, 0)
    return wheel + record + struct.pack("<4s4xQ4x", b"PK\6\7", len(wheel)) + wheel[-22:]


BAD_WHEELS = {
    "it is cut short": lambda w: w[: len(w) // 2],
    "it is not a zip file": lambda w: b"<html>Not found</html>",
    "its directory is damaged": lambda w: patched(w, entry(w), "B", 0),
    "more members than it says": lambda w: patched(w, len(w) - 12, "<H", 1),
    "the checksum of k.so is wrong": lambda w: patched(w, entry(w) + 16, "<I", 1),
    "compressed data of k.so is damaged": lambda w: patched(w, entry(w) + 24, "<I", 2**32 - 2),
    "data of k.so is damaged": lambda w: patched(w, 34, "B", 7),
    "k.so is not where": lambda w: patched(w, entry(w) + 42, "<I", 7),
    "k.so is encrypted": lambda w: patched(w, entry(w) + 8, "<H", 1),
    "by method 12": lambda w: patched(w, entry(w) + 10, "<H", 12),
    "its members overlap": lambda w: repeated(w, 1000),
    "more than 100,000 members": lambda w: zip64_end(w, 100_001, 0),
    "larger than 32 MiB": lambda w: zip64_end(w, 1, 2**40),
}


@pytest.mark.parametrize("cause", BAD_WHEELS)
def test_a_bad_wheel_is_named_with_its_fault(user, cause):
    wheel = gpu_wheel(user.home, "k", "1", {"k.so": sound()})
    wheel.write_bytes(BAD_WHEELS[cause](wheel.read_bytes()))
    user.cap(megabytes=100, seconds=2)
    code, text = user.error("inspect", wheel, exit=2)
    assert code == "bad_wheel"
    assert cause in text


def test_a_cut_library_in_a_sound_wheel_is_an_error(user):
    wheel = gpu_wheel(user.home, "k", "1", {"p/k.so": sound()[:300]})
    assert "p/k.so: it is cut short" in user.error("inspect", wheel, exit=2)[1]


def test_a_member_larger_than_memory_is_read(user):
    wheel = user.home / "big.whl"
    archive = zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("k.so", "w") as member:
        member.write(sound())
        for _ in range(128):
            member.write(bytes(1 << 20))
    user.cap(megabytes=48, seconds=5)
    assert user.json("inspect", wheel)["subjects"][0]["sass"] == ["8.0"]


def test_foreign_names_cannot_drive_a_terminal(user):
    wheel = gpu_wheel(user.home, "k", "1", {"\x1b[2J.so": sound()})
    assert "\x1b" not in user.run("inspect", wheel).stdout


def with_section(name, content):
    """The content goes behind the file, since the assembler would take long over it."""
    marker = b"MARKER-OF-16-BYT"
    file = elf("k.so", sections={name: marker})
    at = file.rindex(struct.pack("<QQ", file.index(marker), len(marker)))
    return patched(file, at, "<QQ", len(file), len(content)) + content


@pytest.mark.parametrize(
    ("name", "piece", "most"),
    [
        (".nv_fatbin", fatbin()[".nv_fatbin"], 1_000_000),
        (".hip_fatbin", b"__CLANG_OFFLOAD_BUNDLE__" + bytes(8), 20_000),
    ],
    ids=["nvidia", "amd"],
)
def test_gpu_code_of_too_many_parts(user, name, piece, most):
    path = write(user.home / "k.so", with_section(name, piece * (most + 1)))
    assert "more parts than gpuenv reads" in user.error("inspect", path, exit=2)[1]


def test_a_table_of_names_past_the_limit(user):
    content = sound()
    size_tag = content.index(struct.pack("<QQ", 11, 24)) - 16  # DT_STRSZ is before DT_SYMENT.
    path = write(user.home / "k.so", patched(content, size_tag + 8, "<Q", (128 << 20) + 1))
    assert "larger than 128 MiB" in user.error("inspect", path, exit=2)[1]


def test_a_wheel_that_claims_to_unpack_past_the_limit(user):
    wheel = gpu_wheel(user.home, "k", "1", {f"{n}.so": sound() for n in range(9)})
    content = wheel.read_bytes()
    for found in re.finditer(b"PK\1\2", content):
        content = patched(content, found.start() + 24, "<I", 2**32 - 2)
    wheel.write_bytes(content)
    assert "more than 32 GiB" in user.error("inspect", wheel, exit=2)[1]
