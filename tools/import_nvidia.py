#!/usr/bin/env python3
"""Turns NVIDIA's redistrib_*.json files, of CUDA, cuDNN or cuTENSOR, into manifests.

    tools/import_nvidia.py --to DIR redistrib_13.1.0.json
    gpuenv plan cuda==13.1 --data DIR

Hashes and sizes are NVIDIA's. No archive is opened, so sonames follow NVIDIA's naming rules and
members are matched by pattern; `gpuenv apply` refuses an archive that turns out otherwise.
"""

from __future__ import annotations

import argparse
import json
import re
import sys
from pathlib import Path
from typing import Any

from elf_facts import version_key
from make_manifests import manifest_name

Json = dict[str, Any]
PLATFORM = "linux-x86_64"
REPOSITORY = Path(__file__).resolve().parent.parent

# NVIDIA's component, gpuenv's component, and its libraries.
TOOLKIT = [
    ("cuda_cudart", "cudart", ["cudart"]),
    ("libcublas", "cublas", ["cublas", "cublasLt"]),
    ("libcufft", "cufft", ["cufft"]),
    ("libcurand", "curand", ["curand"]),
    ("libcusolver", "cusolver", ["cusolver"]),
    ("libcusparse", "cusparse", ["cusparse"]),
    ("libnvjitlink", "nvjitlink", ["nvJitLink"]),
    ("cuda_nvrtc", "nvrtc", ["nvrtc", "nvrtc-builtins"]),
    ("cuda_cupti", "cupti", ["cupti"]),
]
NVCC_PROGRAMS = ["nvcc", "nvcc.profile", "cudafe++", "nvlink", "fatbinary"]


def soname(library: str, version: str) -> str:
    major, minor = version.split(".")[:2]
    if library == "nvrtc-builtins" or (library, major) == ("cupti", "11"):
        return f"lib{library}.so.{major}.{minor}"
    special = {("cudart", "11"): "11.0", ("nvrtc", "11"): "11.2"}
    return f"lib{library}.so.{special.get((library, major), major)}"


class Release:
    def __init__(self, path: Path) -> None:
        self.components: Json = json.loads(path.read_text(encoding="utf-8-sig"))
        named = re.search(r"redistrib_([\d.]+)\.json$", path.name)
        self.label: str = self.components.get("release_label") or (named[1] if named else "")
        if not self.label:
            raise ValueError("it has no release_label; keep NVIDIA's name, redistrib_X.Y.Z.json")

    def has(self, name: str) -> bool:
        return PLATFORM in self.components.get(name, {})

    def version(self, name: str) -> str:
        return str(self.components[name]["version"])

    def archive(self, product: str, name: str, part: Json, variant: str = "") -> Json:
        leaf = self.components[name][PLATFORM]
        leaf = leaf[variant] if variant else leaf
        folder, _, file = leaf["relative_path"].rpartition("/")
        version = self.version(name)
        licence = {"component": "licence", "place": {"*/LICENSE*": f"licenses/{name}"}}
        return {
            "source": "nvidia",
            "name": name,
            "version": version,
            "file": file,
            "sha256": leaf["sha256"],
            "size": int(leaf["size"]),
            "subdir": f"{product}/redist/{folder}",
            "parts": [{"version": version} | part, {"version": version} | licence],
        }


def library_part(component: str, libraries: list[str], version: str) -> Json:
    return {
        "component": component,
        "sonames": [soname(library, version) for library in libraries],
        "place": {f"*/lib/lib{library}.so.*": "lib" for library in libraries},
    }


def bundle(family: str, version: str, cuda: str, archives: list[Json]) -> Json:
    head = {"schema": 1, "kind": "bundle", "arch": "x86_64"}
    return head | {"family": family, "version": version, "cuda": cuda, "archives": archives}


def toolkit_bundles(release: Release) -> list[Json]:
    def placed(name: str, component: str, place: dict[str, str]) -> Json:
        return release.archive("cuda", name, {"component": component, "place": place})

    # CUDA 13 moved NVVM and the compiler's headers out of cuda_nvcc.
    nvvm = "libnvvm" if release.has("libnvvm") else "cuda_nvcc"
    libraries = [
        release.archive("cuda", name, library_part(component, names, release.version(name)))
        for name, component, names in TOOLKIT
        if release.has(name)
    ]
    libraries.append(placed(nvvm, "libdevice", {"*/nvvm/libdevice/": "nvvm/libdevice"}))
    programs = {f"*/bin/{name}": "bin" for name in NVCC_PROGRAMS} | {"*/bin/crt/": "bin/crt"}
    nvcc = [
        placed("cuda_nvcc", "nvcc", programs),
        placed(nvvm, "nvcc", {"*/nvvm/bin/": "nvvm/bin"}),
        placed("cuda_cudart", "nvcc", {"*/lib/*.a": "lib", "*/lib/stubs/libcuda.so": "stubs"}),
    ]
    headers = [
        placed(name, "headers", {"*/include/": "include"})
        for name in ("cuda_cudart", "cuda_nvcc", "cuda_crt", "cuda_cccl")
        if release.has(name)
    ]
    cuda = ".".join(release.label.split(".")[:2])
    bundles = [
        bundle("cuda", release.label, cuda, libraries),
        bundle("nvcc", release.version("cuda_nvcc"), cuda, nvcc),
        bundle("headers", release.label, cuda, headers),
    ]
    for tool, name in (("ptxas", "cuda_nvcc"), ("nvdisasm", "cuda_nvdisasm")):
        archive = placed(name, tool, {f"*/bin/{tool}": "bin"})
        bundles.append(bundle(tool, release.version(name), cuda, [archive]))
    return bundles


def library_bundles(release: Release, family: str, name: str) -> list[Json]:
    version = release.version(name)
    part = library_part(family, [family], version) | {"place": {f"*/lib/lib{family}*.so.*": "lib"}}
    # A variant "cuda10" is for 10.2 alone, which the manifest does not say; it is left out.
    variants = [
        key for key in release.components[name][PLATFORM] if re.fullmatch(r"cuda1[1-9]", key)
    ]
    return [
        bundle(family, version, key[4:], [release.archive(family, name, part, key)])
        for key in variants
    ]


def convert(release: Release) -> tuple[str, list[Json]]:
    if release.has("cuda_cudart"):
        return "cuda", toolkit_bundles(release)
    for family, name in (("cudnn", "cudnn"), ("cutensor", "libcutensor")):
        if release.has(name):
            return family, library_bundles(release, family, name)
    raise ValueError(f"it has no CUDA, cuDNN or cuTENSOR for {PLATFORM}")


def driver_rule(release: Release) -> Json | None:
    """For a release that compat/ lacks: its bundled driver, and the floor of its major."""
    known = json.loads((REPOSITORY / "compat/drivers.json").read_text())["toolkits"]
    series = version_key(release.label)[:2]
    if any(version_key(row["cuda"]) == series for row in known) or not release.has("nvidia_driver"):
        return None
    bundled = release.version("nvidia_driver")
    floors = [row["min_driver"] for row in known if version_key(row["cuda"])[0] == series[0]]
    return {
        "cuda": ".".join(map(str, series)),
        "min_driver": floors[-1] if floors else bundled,
        "full_driver": bundled,
        "source": [f"redistrib_{release.label}.json"],
    }


def write(path: Path, document: Json) -> None:
    """A line for each archive."""
    text = json.dumps(document).replace('{"source": "nvidia"', '\n  {"source": "nvidia"')
    path.write_text(text.replace(" \n", "\n") + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description="Turn NVIDIA's redistrib files into manifests.")
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--to", type=Path, required=True, help="the folder to give to --data")
    arguments = parser.parse_args()
    arguments.to.mkdir(parents=True, exist_ok=True)
    for path in arguments.files:
        try:
            release = Release(path)
            product, bundles = convert(release)
        except KeyError as error:
            sys.exit(f"error: {path}: the field {error} is missing")
        except (OSError, ValueError, AttributeError) as error:
            sys.exit(f"error: {path}: {error}")
        if not bundles:
            print(f"{path}: skipped, as it has no build for a single CUDA major", file=sys.stderr)
        for found in bundles:
            write(arguments.to / manifest_name(found).replace(".json", "-nvidia.json"), found)
        if product == "cuda" and (rule := driver_rule(release)):
            rules = {"schema": 1, "kind": "drivers", "toolkits": [rule]}
            write(arguments.to / f"drivers-{rule['cuda']}.json", rules)


if __name__ == "__main__":
    main()
