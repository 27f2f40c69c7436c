"""Facts about one ELF file: its soname, what it needs, and the GPU code inside it."""

from __future__ import annotations

import mmap
import re
import struct
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

FATBIN_MAGIC = struct.pack("<IHH", 0xBA55ED50, 1, 16)
PTX_ENTRY, CUBIN_ENTRY = 1, 2


@dataclass(frozen=True)
class ElfFacts:
    soname: str | None
    needed: list[str]
    glibc: str | None  # The newest GLIBC_ symbol version that the file asks for.
    sass: list[str]  # Compute capabilities with native code.
    ptx: list[str]  # Compute capabilities with PTX.


def version_key(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version))


def is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def count_gpu_targets(data: mmap.mmap) -> dict[int, Counter[int]]:
    """Maps each kind of fatbin entry to how many entries each architecture has."""
    targets: dict[int, Counter[int]] = {PTX_ENTRY: Counter(), CUBIN_ENTRY: Counter()}
    start = data.find(FATBIN_MAGIC, 0)
    while 0 <= start < len(data) - 16:
        entry = start + 16
        end = min(entry + struct.unpack_from("<Q", data, start + 8)[0], len(data))
        while entry + 32 <= end:
            kind, _, header, payload = struct.unpack_from("<HHIQ", data, entry)
            arch = struct.unpack_from("<I", data, entry + 28)[0]
            if header < 32 or not 10 <= arch < 1000:
                break
            if kind in targets:
                targets[kind][arch] += 1
            entry += header + payload
        start = data.find(FATBIN_MAGIC, min(entry, end))
    return targets


def gpu_targets(data: mmap.mmap) -> dict[int, set[int]]:
    """Maps each kind of fatbin entry to the architectures that it is present for."""
    return {kind: set(counts) for kind, counts in count_gpu_targets(data).items()}


def capabilities(architectures: set[int]) -> list[str]:
    return [f"{arch // 10}.{arch % 10}" for arch in sorted(architectures)]


def read_elf(path: Path) -> ElfFacts:
    text = subprocess.run(
        ["readelf", "--wide", "--dynamic", "--version-info", str(path)],
        check=True,
        capture_output=True,
        text=True,
        env={"LC_ALL": "C", "PATH": "/usr/bin:/bin"},
    ).stdout
    soname = re.search(r"\(SONAME\).*\[(.+)\]", text)
    glibcs = re.findall(r"Name: GLIBC_([\d.]+)", text)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        targets = gpu_targets(data)
    return ElfFacts(
        soname=soname.group(1) if soname else None,
        needed=re.findall(r"\(NEEDED\).*\[(.+)\]", text),
        glibc=max(glibcs, key=version_key, default=None),
        sass=capabilities(targets[CUBIN_ENTRY]),
        ptx=capabilities(targets[PTX_ENTRY]),
    )
