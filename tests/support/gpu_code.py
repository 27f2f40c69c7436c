"""Compressed GPU code, and wheels and installed packages that hold ELF files."""

import struct
import subprocess
import zipfile
import zlib

from .elf import offload_bundle, write


def compress(codec, data):
    if codec == "lz4":  # One block of literals.
        more, rest = divmod(len(data) - 15, 255)
        return b"\xf0" + b"\xff" * more + bytes([rest]) + data
    if codec == "zstd":
        return subprocess.check_output(["zstd", "-q"], input=data)
    return zlib.compress(data) if codec == "zlib" else data


def cubin(release):
    """Up to CUDA 12 the release is the ELF version, and later it is in a note."""
    major, minor = map(int, release.split("."))
    header = b"\x7fELF" + bytes(16) + struct.pack("<I40x", 1 if major > 12 else major * 10 + minor)
    return header + (
        f"Cuda compilation tools, release {release}, V".encode() if major > 12 else b""
    )


def cubin_fatbin(code, codec=None, native=(80,)):
    packed = compress(codec, code)
    payload = packed + bytes(-len(packed) % 8)
    flags = {None: 0x11, "lz4": 0x2011, "zstd": 0x8011}[codec]
    entries = b"".join(
        struct.pack("<HHIQI8xI8xQ16x", 2, 0x101, 64, len(payload), len(packed), target, flags)
        + payload
        for target in native
    )
    return {".nv_fatbin": struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries}


def compressed_bundle(targets, version, codec):
    plain = offload_bundle(*targets)[".hip_fatbin"]
    packed = compress(codec, plain)
    sizes = {
        1: struct.pack("<I", len(plain)),
        2: struct.pack("<II", 24 + len(packed), len(plain)),
        3: struct.pack("<QQ", 32 + len(packed), len(plain)),
    }
    header = b"CCOB" + struct.pack("<HH", version, codec == "zstd") + sizes[version] + bytes(8)
    return {".hip_fatbin": header + packed}


def package_files(name, version, files, requires=()):
    info = f"{name.replace('-', '_')}-{version}.dist-info"
    lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    record = "".join(f"{path},,\n" for path in files)
    return files | {f"{info}/METADATA": "\n".join([*lines, ""]), f"{info}/RECORD": record}


def gpu_wheel(folder, name, version, files, method=zipfile.ZIP_DEFLATED, requires=()):
    path = folder / f"{name.replace('-', '_')}-{version}-py3-none-linux_x86_64.whl"
    with zipfile.ZipFile(path, "w", method) as archive:
        for member, content in package_files(name, version, files, requires).items():
            archive.writestr(member, content)
    return path


class Venv:
    """The files of a venv. Its interpreter fails if it is run."""

    def __init__(self, folder):
        self.folder = folder
        self.site = folder / "lib/python3.11/site-packages"
        self.site.mkdir(parents=True)
        write(folder / "pyvenv.cfg", "home = /nowhere\n")
        write(folder / "bin/python", "#!/bin/sh\nexit 1\n")

    def install(self, name, version, files, requires=()):
        for path, content in package_files(name, version, files, requires).items():
            write(self.site / path, content)
