#!/usr/bin/env python3
"""Fills a mirror folder through micromamba and pip, by package name.

tools/mirror.py DIR LOCK...     gets every archive that the locks name
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

WHEEL_PLATFORMS = [
    f"manylinux{glibc}_x86_64"
    for glibc in ("1", "2010", "2014", *(f"_2_{n}" for n in range(17, 29)))
]


@dataclass(frozen=True)
class Package:
    source: str  # "conda-forge" or "pypi".
    name: str
    version: str
    build: str = ""  # conda's build string, or a wheel's platform tags.

    @staticmethod
    def parse(spec: str) -> Package:
        """Reads `name==version` (a wheel) or `name=version=build` (a conda package)."""
        if "==" in spec:
            name, version = spec.split("==")
            return Package("pypi", name, version)
        name, version, build = spec.split("=")
        return Package("conda-forge", name, version, build)

    def find_in(self, folder: Path) -> Path | None:
        if self.source == "pypi":
            patterns = [f"{self.name.replace('-', '_')}-{self.version}-*{self.build}.whl"]
        else:
            stem = f"{self.name}-{self.version}-{self.build}"
            patterns = [f"{stem}.conda", f"{stem}.tar.bz2"]
        return next((path for glob in patterns for path in sorted(folder.rglob(glob))), None)


def download(package: Package, scratch: Path) -> None:
    """Both clients check the file against the hash in its publisher's index."""
    if package.source == "pypi":
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
        command += ["--only-binary", ":all:", "--dest", str(scratch)]
        platforms = package.build.split(".") if package.build else WHEEL_PLATFORMS
        command += [f"--platform={platform}" for platform in platforms]
        command += [f"{package.name}=={package.version}"]
    elif package.source != "conda-forge":
        sys.exit(f"error: no package client has {package.name}; get it with: gpuenv fetch --to DIR")
    else:
        command = ["micromamba", "create", "--quiet", "--yes", "--no-deps", "--download-only"]
        command += ["--prefix", str(scratch / "env"), "--channel", "conda-forge"]
        command += [f"{package.name}={package.version}={package.build}"]
    private = {"MAMBA_ROOT_PREFIX": str(scratch), "CONDA_PKGS_DIRS": str(scratch / "pkgs")}
    subprocess.run(command, check=True, env=os.environ | private)


def obtain(package: Package, mirror: Path) -> Path:
    """Returns the package's file in the mirror, downloading it first if it is not there."""
    mirror.mkdir(parents=True, exist_ok=True)
    if present := package.find_in(mirror):
        return present
    print(f"downloading {package.name} {package.version}", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=mirror.parent) as scratch:
        download(package, Path(scratch))
        file = package.find_in(Path(scratch))
        if file is None:
            sys.exit(f"error: the client left no archive of {package.name} {package.version}")
        return Path(shutil.move(file, mirror / file.name))


def locked_packages(lock: Path) -> list[Package]:
    packages = []
    for archive in json.loads(lock.read_text())["archives"]:
        build = re.search(r"-([^-]+)\.(?:conda|tar\.bz2|whl)$", archive["file"])
        packages.append(
            Package(
                archive["source"], archive["name"], archive["version"], build[1] if build else ""
            )
        )
    return packages


def main() -> None:
    parser = argparse.ArgumentParser(description="Get the archives of locks into a mirror folder.")
    parser.add_argument("mirror", type=Path)
    parser.add_argument("locks", type=Path, nargs="+")
    arguments = parser.parse_args()
    for lock in arguments.locks:
        for package in locked_packages(lock):
            obtain(package, arguments.mirror)


if __name__ == "__main__":
    main()
