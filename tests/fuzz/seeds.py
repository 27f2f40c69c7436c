"""Writes a first corpus for each reader into the given folder."""

import bz2
import json
import re
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS))

from support.elf import elf, fatbin, ld_cache, offload_bundle, write  # noqa: E402

code = fatbin(native=[70, 80], ptx=[80]) | offload_bundle("gfx90a:xnack-", "gfx1030")
parts = {"needs": {"libb.so.1": ["g@V2", "h"]}, "defines": ["f@V1"], "sections": code}
small = ["-s", "-z", "norelro", "-z", "max-page-size=16", "-z", "common-page-size=16"]
signatures = json.loads((TESTS.parent / "compat/doctor/signatures.json").read_text())["signatures"]
FIELDS = {"{library}": "libx.so.1", "{opened}": "libx.so.2", "{symbol}": "_ZN3c10", "{gpu}": "A100"}
seeds = {
    "elf": [
        elf("liba.so.1", **parts, rpath="$ORIGIN", flags=[*small, "--hash-style=gnu"]),
        elf(None, **parts, runpath="/a", flags=[*small, "--hash-style=sysv"]),
    ],
    "cache": [
        ld_cache([("liba.so.1", "/a/glibc-hwcaps/x86-64-v2/liba.so.1"), ("libb.so", "/b/libb.so")]),
        b"ld.so-1.7.0\0\1\0\0\0\3\3\0\0\0\0\0\0\2\0\0\0a\0/a\0",
    ],
    "bzip2": [bz2.compress(text) for text in (b"", bytes(999), b"abc" * 99, *code.values())],
    "fatbin": list(code.values()),
    "log": [
        "2024-01-02 03:04:05 [rank0]: \x1b[31m"
        + re.sub(r"{.*?}", lambda field: FIELDS.get(field[0], "12.4"), "\n".join(entry["texts"]))
        for entry in signatures
    ],
}
for reader, contents in seeds.items():
    for number, content in enumerate(contents):
        write(Path(sys.argv[1]) / reader / str(number), content)
