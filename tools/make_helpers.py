#!/usr/bin/env python3
"""Writes manifests/helpers/helpers.json: the uv, micromamba and Pythons that `sync` can fetch.

micromamba chooses the packages, and each hash and size is from conda-forge's own index.
"""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]
TARGET = Path(__file__).resolve().parent.parent / "manifests/helpers/helpers.json"
PYTHONS = [f"python=3.{minor}" for minor in range(6, 15)]
PROGRAMS = ["uv", "micromamba"]
# conda's Python depends on these for conda's sake alone.
NOT_NEEDED = {"pip", "setuptools", "wheel", "packaging", "python_abi", "ld_impl_linux-64"}


def solve(spec: str) -> list[Json]:
    with tempfile.TemporaryDirectory() as scratch:
        command = ["micromamba", "create", "--yes", "--dry-run", "--json", "--channel"]
        command += ["conda-forge", "--prefix", f"{scratch}/env", spec]
        oldest = os.environ | {"CONDA_OVERRIDE_GLIBC": "2.17"}
        packages: list[Json] = json.loads(subprocess.check_output(command, env=oldest))["actions"][
            "LINK"
        ]
    return packages


def main() -> None:
    archives: dict[str, Json] = {}
    helpers = []
    for spec in PROGRAMS + PYTHONS:
        name = spec.partition("=")[0]
        packages = [p for p in solve(spec) if p["name"] not in NOT_NEEDED]
        own = next(package for package in packages if package["name"] == name)
        if name in PROGRAMS:
            packages = [own]
        for package in packages:
            fields = {key: package[key] for key in ("name", "version", "sha256", "size", "subdir")}
            archives[package["fn"]] = {"file": package["fn"]} | fields
        files = sorted(package["fn"] for package in packages)
        helpers.append({"name": name, "version": own["version"], "arch": "x86_64", "files": files})

    def rows(items: list[Json]) -> str:
        return ",\n".join("    " + json.dumps(item) for item in items)

    TARGET.parent.mkdir(exist_ok=True)
    TARGET.write_text(
        f'{{\n  "schema": 1,\n  "helpers": [\n{rows(helpers)}\n  ],\n'
        f'  "archives": [\n{rows([archives[file] for file in sorted(archives)])}\n  ]\n}}\n'
    )


if __name__ == "__main__":
    main()
