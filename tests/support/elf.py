"""Tiny real ELF files for x86-64, made with the assembler and the linker alone."""

import functools
import struct
import subprocess
import tempfile
from pathlib import Path

LOADER = "/lib64/ld-linux-x86-64.so.2"
EXIT = ".text\n.globl _start\n_start: mov $60, %eax\nxor %edi, %edi\nsyscall\n"


@functools.cache
def _object(source):
    with tempfile.NamedTemporaryFile() as output:
        subprocess.run(["as", "-o", output.name], input=source, text=True, check=True)
        return Path(output.name).read_bytes()


@functools.cache
def _link(soname, needs, defines, sections, flags):
    source = "" if soname is not None else EXIT
    versions = {}
    for symbol in defines:
        name, _, version = symbol.partition("@")
        source += f".text\n.globl {name}\n.type {name}, @function\n{name}: ret\n"
        if version:
            versions.setdefault(version, []).append(name)
    for _, symbols in needs:
        source += "".join(f".data\n.quad {symbol.partition('@')[0]}\n" for symbol in symbols)
    for name, content in sections:
        source += f'.section {name}, "a"\n.byte {",".join(map(str, content))}\n'
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "own.o").write_bytes(_object(source))
        command = ["ld", "-o", "out", "own.o", "-z", "noexecstack", "-z", "noseparate-code", *flags]
        if soname is None:
            command += ["-pie", "-dynamic-linker", LOADER]
        else:
            command += ["-shared", "-soname", soname]
        if versions:
            script = [f"{v} {{ {'; '.join(names)}; }};" for v, names in versions.items()]
            (folder / "versions").write_text("\n".join(script))
            command += ["--version-script", "versions"]
        for number, (name, symbols) in enumerate(needs):
            (folder / f"{number}.so").write_bytes(_link(name, (), symbols, (), ()))
            command.append(f"{number}.so")
        subprocess.run(command, cwd=folder, check=True)
        return (folder / "out").read_bytes()


def elf(soname, needs=(), defines=(), rpath=None, runpath=None, sections=None, flags=()):
    """A library, or with no soname a program.

    `needs` lists names, or maps them to the symbols wanted of them. A symbol is "f" or "f@V1".
    """
    wanted = needs if isinstance(needs, dict) else dict.fromkeys(needs, ())
    if rpath is not None:
        flags = (*flags, "--disable-new-dtags", "-rpath", str(rpath))
    if runpath is not None:
        flags = (*flags, "--enable-new-dtags", "-rpath", str(runpath))
    needs = tuple((name, tuple(symbols)) for name, symbols in wanted.items())
    return _link(soname, needs, tuple(defines), tuple((sections or {}).items()), tuple(flags))


def write(path, content=b""):
    """Writes an executable file, in place of any that is there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(0o755)
    return path


def library(folder, soname, release=None, **options):
    """With a release, the file is named for it and the soname is a link, as in a toolkit."""
    if release is None:
        return write(folder / soname, elf(soname, **options))
    file = write(folder / f"{soname.split('.so')[0]}.so.{release}", elf(soname, **options))
    (folder / soname).unlink(missing_ok=True)
    (folder / soname).symlink_to(file.name)
    return folder / soname


def fatbin(native=(), ptx=(), isa=(8, 4)):
    entries = b"".join(
        struct.pack("<HHIQQHHI32x8x", kind, 0x101, 64, 8, 0, isa[1], isa[0], target)
        for kind, targets in ((2, native), (1, ptx))
        for target in targets
    )
    return {".nv_fatbin": struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries}


def offload_bundle(*targets):
    names = [b"host-x86_64-unknown-linux"]
    names += [f"hipv4-amdgcn-amd-amdhsa--{target}".encode() for target in targets]
    entries = b"".join(struct.pack("<QQQ", 0, 0, len(name)) + name for name in names)
    return {".hip_fatbin": b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(names)) + entries}


def ld_cache(entries):
    """An ld.so.cache of the present format, from pairs of name and path."""
    start = 48 + 24 * len(entries)
    table = strings = b""
    for name, path in entries:
        key = start + len(strings)
        hwcap = 1 << 62 if "/glibc-hwcaps/" in path else 0
        table += struct.pack("<iIIIQ", 0x303, key, key + len(name) + 1, 0, hwcap)
        strings += f"{name}\0{path}\0".encode()
    header = b"glibc-ld.so.cache1.1" + struct.pack("<II20x", len(entries), len(strings))
    return header + table + strings
