#!/usr/bin/env python3
"""Prints what a real framework wheel says about its GPU needs: the evidence for a compat/ row."""

from __future__ import annotations

import argparse
import json
import re
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from elf_facts import is_elf, read_elf, version_key

BUILD_KEYS = r"(cuda_version|cudnn_version|cuda_compute_capabilities)(?:_number)?"


def inspect(wheel: Path) -> dict[str, Any]:
    needed: set[str] = set()
    sass: set[str] = set()
    ptx: set[str] = set()
    glibcs: set[str] = set()
    report: dict[str, Any] = {"wheel": wheel.name}
    with zipfile.ZipFile(wheel) as archive, tempfile.TemporaryDirectory() as scratch:
        for member in archive.namelist():
            if member.endswith(".dist-info/METADATA"):
                metadata = archive.read(member).decode()
                report["pins"] = re.findall(r"^Requires-Dist: (nvidia-[^;\n]+)", metadata, re.M)
            elif member.endswith("platform/build_info.py"):
                pairs = re.findall(
                    BUILD_KEYS + r"\W+?('[^']*'|\[.*?\])", archive.read(member).decode()
                )
                report["build_info"] = {key: value.replace("'", "") for key, value in pairs}
            elif member.endswith("cuda/cuda_config.h"):
                defines = re.findall(
                    r'#define (TF_\w+_VERSION) "(.*)"', archive.read(member).decode()
                )
                report["opens"] = dict(defines)
            elif re.search(r"\.so(\.\d+)*$", member):
                path = Path(scratch) / "library"
                with archive.open(member) as packed, path.open("wb") as file:
                    shutil.copyfileobj(packed, file, 1 << 20)
                if not is_elf(path):
                    continue
                facts = read_elf(path)
                needed.update(name for name in facts.needed if re.match(r"lib(cu|nv|nccl)", name))
                sass.update(facts.sass)
                ptx.update(facts.ptx)
                glibcs.update(filter(None, [facts.glibc]))
    return report | {
        "needed": sorted(needed),
        "sass": sorted(sass, key=version_key),
        "ptx": sorted(ptx, key=version_key),
        "glibc": max(glibcs, key=version_key, default=None),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", type=Path, nargs="+")
    for wheel in parser.parse_args().wheels:
        print(json.dumps(inspect(wheel)), flush=True)


if __name__ == "__main__":
    main()
