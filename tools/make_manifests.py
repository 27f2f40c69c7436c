#!/usr/bin/env python3
"""Writes manifests/ from the real packages that tools/bundles.json names.

Every hash, size, soname and GPU target in a manifest is read from the package itself.
"""

from __future__ import annotations

import argparse
import fnmatch
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from elf_facts import is_elf, read_elf, version_key
from mirror import Package, obtain

Json = dict[str, Any]
REPOSITORY = Path(__file__).resolve().parent.parent


INCLUDE = "targets/x86_64-linux/include/"
NVCC_PROGRAMS = ["nvcc", "nvcc.profile", "cudafe++", "nvlink", "fatbinary", "bin2c", "__nvcc_*"]
HIP_NEEDS = ["LLVM", "LLVM-17", "xml2", "iconv", "icuuc", "icudata", "elf-*", "drm", "drm_amdgpu"]
HIP_NEEDS += ["numa", "z", "zstd", "lzma"]

# Components that are more than the files that compat/libraries.json names.
PLACES = {
    "nvcc": {f"bin/{name}": "bin" for name in NVCC_PROGRAMS}
    | {
        "bin/crt/": "bin/crt",
        "nvvm/bin/cicc": "nvvm/bin",
        "targets/x86_64-linux/lib/*.a": "lib",
        "targets/x86_64-linux/lib/stubs/libcuda.so": "stubs",
    },
    "headers": {INCLUDE: "include"},
    "cuda-compat": {"cuda-compat/": "compat"},
    "cxx": {"lib/libstdc++.so.*[0-9]": "lib/cxx", "lib/libgcc_s.so.1": "lib/cxx"},
    "support": {f"lib/lib{name}.so*": "lib/_" for name in HIP_NEEDS},
}

# HIP's general-purpose dependencies must stay off LD_LIBRARY_PATH, so its libraries are pointed at
# a folder of their own. The name is as long as the "$ORIGIN/." that it overwrites.
HIP_RPATH = "$ORIGIN/_"


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def unpack(archive: Path, tree: Path) -> None:
    if archive.suffix == ".bz2" and shutil.which("lbzip2"):
        subprocess.run(["tar", "-I", "lbzip2", "-xf", str(archive), "-C", str(tree)], check=True)
    else:
        subprocess.run(["bsdtar", "-xf", str(archive), "-C", str(tree)], check=True)
    if archive.suffix == ".conda":
        for inner in list(tree.glob("*.tar.zst")):
            unpack(inner, tree)
            inner.unlink()


def belongs_to(path: Path, component: Json) -> bool:
    """The rule of `Catalog::component_of`: a pattern, then perhaps a version."""
    return "stubs" not in path.parts and any(
        fnmatch.fnmatchcase(path.name, pattern + suffix)
        for pattern in component.get("files", [])
        for suffix in ("", ".[0-9]*")
    )


def part_version(package: Package, paths: list[Path]) -> str:
    """A library's file name carries its own version where the package holds many libraries."""
    if package.name == "cudatoolkit":
        found = [match[1] for path in paths if (match := re.search(r"\.so\.([\d.]+)$", path.name))]
        return found[0] if found else package.version
    return package.version


def describe_part(package: Package, tree: Path, component: Json, paths: list[Path]) -> Json:
    paths.sort(key=lambda path: (len(path.name.split(".")[0]), path.name))
    facts = [read_elf(path) for path in paths if is_elf(path)]
    lists = {
        "sonames": [fact.soname for fact in facts if fact.soname],
        "sass": sorted({target for fact in facts for target in fact.sass}, key=version_key),
        "ptx": sorted({target for fact in facts for target in fact.ptx}, key=version_key),
    }
    part: Json = {
        "component": component["name"],
        "version": part_version(package, paths),
        "size": sum(path.stat().st_size for path in paths),
    }
    if glibcs := [fact.glibc for fact in facts if fact.glibc]:
        part["glibc"] = max(glibcs, key=version_key)
    part |= {key: values for key, values in lists.items() if values}
    if component["family"] == "rocm":
        part["rpath"] = HIP_RPATH
    part["place"] = {str(path.relative_to(tree)): component.get("folder", "lib") for path in paths}
    return part


def describe_placed(package: Package, tree: Path, name: str, files: list[Path]) -> Json | None:
    place: dict[str, str] = {}
    taken: list[Path] = []
    for rule, folder in PLACES[name].items():
        whole = rule.endswith("/")
        for path in files:
            member = str(path.relative_to(tree))
            if fnmatch.fnmatchcase(member, rule + "*" * whole):
                place[rule if whole else member] = folder
                taken.append(path)
    if not taken:
        return None
    part = describe_part(package, tree, {"name": name, "family": ""}, taken)
    kept = ("component", "version", "size", "glibc")
    return {key: part[key] for key in kept if key in part} | {"place": place}


def describe_component(
    package: Package, tree: Path, component: Json, files: list[Path]
) -> Json | None:
    if component["name"] in PLACES:
        return describe_placed(package, tree, component["name"], files)
    paths = [path for path in files if belongs_to(path, component)]
    return describe_part(package, tree, component, paths) if paths else None


def describe_licence(package: Package, tree: Path, files: list[Path]) -> Json:
    texts = [
        path
        for path in files
        if re.search(
            r"licen[sc]e|eula|_sla_|copying|copyright|\.exception", path.name, re.IGNORECASE
        )
        and path.suffix != ".pdf"
        and "recipe-scripts" not in path.name
    ]
    if not texts:
        sys.exit(f"error: {package.name} {package.version} holds no licence text")
    text = max(texts, key=lambda path: (path.stat().st_size, str(path)))
    return {
        "component": "licence",
        "version": package.version,
        "size": text.stat().st_size,
        "place": {str(text.relative_to(tree)): f"licenses/{package.name}"},
    }


def describe_archive(package: Package, archive: Path, components: list[Json]) -> Json:
    with tempfile.TemporaryDirectory(dir=archive.parent.parent) as scratch:
        tree = Path(scratch)
        unpack(archive, tree)
        files = sorted(p for p in tree.rglob("*") if p.is_file() and not p.is_symlink())
        parts = [
            part
            for component in components
            if (part := describe_component(package, tree, component, files))
        ]
        if not parts:
            sys.exit(f"error: {archive.name} holds no file of its family")
        result: Json = {
            "source": package.source,
            "name": package.name,
            "version": package.version,
            "file": archive.name,
            "sha256": sha256(archive),
            "size": archive.stat().st_size,
        }
        if package.source == "conda-forge":
            result["subdir"] = json.loads((tree / "info/index.json").read_text())["subdir"]
        return result | {"parts": [*parts, describe_licence(package, tree, files)]}


def describe_bundle(bundle: Json, archives: dict[Package, Path]) -> Json:
    components = json.loads((REPOSITORY / "compat/libraries.json").read_text())["components"]
    own = [component for component in components if component["family"] == bundle["family"]]
    manifest: Json = {"schema": 1, "kind": "bundle", "arch": "x86_64"}
    manifest |= {key: bundle[key] for key in ("family", "version", "cuda") if key in bundle}
    manifest["archives"] = [
        describe_archive(package, file, own) for package, file in archives.items()
    ]
    return manifest


def render(manifest: Json) -> str:
    """Indented JSON with each list of strings on one line."""
    text = json.dumps(manifest, indent=2)
    return re.sub(r'\[\s+("[^]{]*")\s+\]', lambda m: f"[{' '.join(m[1].split())}]", text) + "\n"


def manifest_name(bundle: Json) -> str:
    own_cuda = "cuda" not in bundle or bundle["version"].startswith(bundle["cuda"] + ".")
    suffix = "" if own_cuda else f"-cuda{bundle['cuda']}"
    return f"{bundle['family']}-{bundle['version']}{suffix}.json"


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the missing manifests.")
    parser.add_argument("mirror", type=Path, help="folder that keeps the downloaded packages")
    parser.add_argument("again", nargs="?", default="", help="pattern of manifests to write again")
    parser.add_argument("--bundles", type=Path, default=REPOSITORY / "tools/bundles.json")
    parser.add_argument("--to", type=Path, default=REPOSITORY / "manifests")
    arguments = parser.parse_args()
    arguments.to.mkdir(parents=True, exist_ok=True)
    for bundle in json.loads(arguments.bundles.read_text()):
        name = manifest_name(bundle)
        if (arguments.to / name).exists() and not fnmatch.fnmatchcase(name, arguments.again):
            continue
        packages = map(Package.parse, bundle["packages"])
        archives = {package: obtain(package, arguments.mirror) for package in packages}
        (arguments.to / name).write_text(render(describe_bundle(bundle, archives)))
        print(f"wrote {name}", file=sys.stderr)


if __name__ == "__main__":
    main()
