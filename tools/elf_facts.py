"""Facts about ELF files and wheels, from `gpuenv inspect`.

GPUENV_BINARY names the program; by default it is the one built in this checkout.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUILT = Path(__file__).resolve().parent.parent / "build/release/gpuenv"
GPUENV = os.environ.get("GPUENV_BINARY", str(BUILT))


@dataclass(frozen=True)
class ElfFacts:
    soname: str | None
    glibc: str | None  # The newest GLIBC_ symbol version that the file asks for.
    sass: list[str]  # Compute capabilities with native code.
    ptx: list[str]  # Compute capabilities with PTX.


def version_key(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version))


def is_elf(path: Path) -> bool:
    """Whether it is a 64-bit program or shared library."""
    with path.open("rb") as file:
        header = file.read(18)
    return header.startswith(b"\x7fELF\2") and header[16:] in (b"\2\0", b"\3\0")


def capabilities(architectures: set[int]) -> list[str]:
    return [f"{arch // 10}.{arch % 10}" for arch in sorted(architectures)]


def read_subject(path: Path) -> dict[str, Any]:
    """The report on a file or a wheel. Raises ValueError if gpuenv cannot read it."""
    if not Path(GPUENV).is_file():
        raise SystemExit(f"error: there is no {GPUENV}; run tools/build first")
    command = [GPUENV, "inspect", "--json", "--quiet", "--", str(path)]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    if "error" in report:
        raise ValueError(report["error"]["message"].removeprefix(f"cannot read {path}: "))
    subject: dict[str, Any] = report["subjects"][0]
    return subject


def read_elf(path: Path) -> ElfFacts:
    # The file itself comes before the libraries that it links.
    library = read_subject(path)["libraries"][0]
    return ElfFacts(library["soname"], library["glibc"], library["sass"], library["ptx"])
