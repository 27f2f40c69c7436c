"""The differences between a row of compat/ and the facts of a real wheel."""

from __future__ import annotations

import re
from collections.abc import Iterator

from compat_rows import Row, admits, cuda_major
from elf_facts import capabilities, version_key
from wheel_facts import WheelFacts

COMPONENTS = {
    "cudart": r"libcudart",
    "cublas": r"libcublas",
    "cufft": r"libcufft",
    "curand": r"libcurand",
    "cusolver": r"libcusolver",
    "cusparse": r"libcusparse\.",
    "nvjitlink": r"libnvJitLink",
    "nvrtc": r"libnvrtc",
    "cupti": r"libcupti",
    "cudnn": r"libcudnn",
    "nccl": r"libnccl",
    "cutensor": r"libcutensor",
    "tensorrt": r"libnvinfer|libnvonnxparser",
}
# A row may bound these families without installing them.
OPTIONAL_FAMILIES = ("cudnn", "nccl", "cutensor", "tensorrt")
# Only profiling ranges use these, from extension modules of their own.
PROFILER_MARKERS = r"libnvToolsExt|libroctx"
# The packages whose version is that of a family.
FAMILY_PACKAGES = {
    "cuda": r"nvidia-cuda-runtime(-cu\d+)?|cuda-toolkit",
    "cudnn": r"nvidia-cudnn-cu\d+",
    "nccl": r"nvidia-nccl-cu\d+",
    "ptxas": r"nvidia-cuda-nvcc(-cu\d+)?",
}
# These put sonames together at run time, so a soname that they never spell out proves nothing.
COMPOSES_SONAMES = r"jax|tensorflow-rocm|cupy"


def component(soname: str) -> str:
    names = (name for name, pattern in COMPONENTS.items() if re.match(pattern, soname))
    return next(names, soname.partition(".so")[0])


def so_version(soname: str) -> str:
    return soname.partition(".so.")[2]


def requirement(line: str) -> tuple[str, str, bool]:
    """Splits a Requires-Dist into name, version range, and whether only an extra asks for it."""
    text, _, marker = line.partition(";")
    name, *rest = re.split(r"(?=[^\w.-])", text, maxsplit=1)
    return name.lower(), re.sub(r"\[.*\]|[() ]", "", "".join(rest)), "extra" in marker


def series(version: str) -> str:
    return ".".join(version.split(".")[:2])


def targets(facts: WheelFacts) -> dict[str, list[str]]:
    """The GPUs that the wheel as a whole has code for.

    Statically linked libraries and single special kernels bring targets of their own, on which the
    rest cannot run. So the build's own nvcc flags decide if the wheel records them, and otherwise a
    target must have a quarter as many entries as the commonest one.
    """
    commonest = max([*facts.sass.values(), *facts.ptx.values()], default=0)
    result = {"gfx": facts.gfx}
    for key, counts, prefix in (("sass", facts.sass, "sm_"), ("ptx", facts.ptx, "compute_")):
        if facts.gencode:
            flags = {version_key(code)[0] for code in facts.gencode if code.startswith(prefix)}
            result[key] = [target for target in capabilities(flags) if target in counts]
        else:
            result[key] = [target for target, count in counts.items() if count * 4 >= commonest]
    return result


def compare_targets(row: Row, facts: WheelFacts) -> Iterator[str]:
    for key, found in targets(facts).items():
        partly = row.get("partly_ptx", []) if key == "sass" else []
        if set(row.get(key, [])) - set(partly) != set(found):
            yield f"{key}: the row has {row.get(key, [])}, the wheel {found}"


def compare_platform(row: Row, facts: WheelFacts) -> Iterator[str]:
    if "through" not in row and row.get("glibc") != facts.glibc:
        # One of JAX's two wheels may ask for less than the other.
        ours, theirs = version_key(row.get("glibc", "")), version_key(facts.glibc or "")
        if not (facts.package.startswith("jax-") and ours > theirs):
            yield f"glibc: the row has {row.get('glibc')}, the wheel needs {facts.glibc}"
    if tag := re.search(r"-cp(\d)(\d+)-cp", facts.file):
        python = ".".join(tag.groups())
        spans = [span.split("-") for span in row["python"].split(", ")]
        if not any(admits(f">={span[0]},<={span[-1]}", python) for span in spans):
            yield f"python: the row has {row['python']}, the wheel is for {python}"


def compare_build(row: Row, facts: WheelFacts) -> Iterator[str]:
    built = dict(facts.built)
    if "cuda" in row["needs"] and (major := cuda_major(facts)):
        built.setdefault("cuda", major)
    for family, version in built.items():
        tested = row["needs"].get(family, {}).get("tested")
        if tested is None or not admits(f"=={series(version)}", tested):
            yield f"{family}: the row is tested with {tested}, the wheel was built with {version}"


def compare_pins(row: Row, facts: WheelFacts) -> Iterator[str]:
    if "rocm" in row["needs"]:
        return  # tensorflow-rocm inherits the and-cuda extra, and has no use for it.
    for name, pin, optional in map(requirement, facts.pins()):
        if not optional and row.get("libraries") != "wheel":
            yield f'libraries: the wheel depends on {name}, but the row does not say "wheel"'
        for family, pattern in FAMILY_PACKAGES.items():
            if not re.fullmatch(pattern, name):
                continue
            need = row["needs"].get(family)
            if need is None:
                if not optional:
                    yield f"{family}: the row lacks it, the wheel pins {name}{pin}"
                continue
            if "tested" in need and not admits(pin, need["tested"]):
                yield f"{family}: the row is tested with {need['tested']}, the pin is {name}{pin}"
            floor = re.search(r">=([\d.]+)", need["range"])
            if floor and ">=" in pin and not admits(pin, floor.group(1)):
                yield f"{family}: the row takes {need['range']}, the pin is {name}{pin}"
    brings = facts.bundled or any(not requirement(line)[2] for line in facts.pins())
    if row.get("libraries") == "wheel" and not brings:
        yield 'libraries: the row says "wheel", but the wheel brings no GPU library'


def provides(row: Row, soname: str) -> bool:
    """Whether a prefix made from the row has the library, or can be given it with --with."""
    name, version = component(soname), so_version(soname)
    siblings = [listed for listed in row.get("sonames", []) if component(listed) == name]
    if siblings:
        return version in ("", *map(so_version, siblings))
    if name in OPTIONAL_FAMILIES and name in row["needs"]:
        return admits(row["needs"][name]["range"], version)
    return name in row.get("also", [])


def compare_libraries(row: Row, facts: WheelFacts) -> Iterator[str]:
    if row.get("libraries") == "wheel":
        return
    for soname, users in facts.needed.items():
        if not provides(row, soname) and not re.match(PROFILER_MARKERS, soname):
            yield f"sonames: the row lacks {soname}, which {users[0]} links"
    # Code often names the sonames of several CUDA versions and tries each: one is enough.
    named = [soname for soname in [*facts.needed, *facts.opens] if so_version(soname)]
    for name in sorted({component(soname) for soname in facts.opens} & set(COMPONENTS)):
        choices = [soname for soname in named if component(soname) == name]
        optional = name in ("nccl", "cutensor", "tensorrt") and name not in row["needs"]
        if choices and not optional and not any(provides(row, soname) for soname in choices):
            yield f"sonames: the row lacks {' or '.join(choices)}, which the wheel opens"
    if not re.match(COMPOSES_SONAMES, facts.package):
        for soname in row.get("sonames", []):
            if soname not in named:
                yield f"sonames: the row has {soname}, which the wheel never names"


def compare_through(row: Row, facts: WheelFacts) -> Iterator[str]:
    name, ours = row["through"]["name"], row["through"]["range"]
    theirs = [pin for other, pin, _ in map(requirement, facts.requires) if other == name]
    if [set(pin.split(",")) for pin in theirs] != [set(ours.split(","))]:
        yield f"through: the row has {name}{ours}, the wheel asks for {theirs}"


def differences(row: Row, facts: WheelFacts) -> list[str]:
    checks = [compare_build, compare_pins, compare_libraries, compare_targets]
    if "through" in row:
        checks = [compare_through]
    return [line for check in [*checks, compare_platform] for line in check(row, facts)]
