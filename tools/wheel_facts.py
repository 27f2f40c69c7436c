"""What a framework's wheel says about its GPU needs. Nothing in the wheel is run.

`gpuenv inspect` reads its ELF files. This adds what a framework writes down in files of its own.
"""

from __future__ import annotations

import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from elf_facts import read_subject, version_key

GPU_PACKAGE = r"nvidia[-_]|cuda[-_]toolkit"

# Files in which a framework records the versions that it was compiled with.
BUILD_RECORDS = {
    "platform/build_info.py": {
        "cuda": r"cuda_version(?:_number)?\W+(\d[\d.]*)",
        "cudnn": r"cudnn_version(?:_number)?\W+(\d[\d.]*)",
    },
    "rocm/rocm_config.h": {"rocm": r"#define TF_ROCM_VERSION (\d{5,})"},
    "capi/version_info.py": {"cuda": r"^cuda_version\W+(\d[\d.]*)"},
    "capi/build_and_package_info.py": {"cuda": r"^cuda_version\W+(\d[\d.]*)"},
}

# TensorFlow puts a soname together at run time, from a stem and one of these macros. Old releases
# have fewer macros, so each stem takes the first of its own that is defined.
TENSORFLOW_MACROS = {
    "cudart": ["CUDART", "CUDA"],
    "cudnn": ["CUDNN"],
    "cublasLt": ["CUBLAS"],
    **{
        stem: [stem.upper(), "CUDA_LIB", "CUDA"]
        for stem in ["cublas", "cufft", "curand", "cusolver", "cusparse"]
    },
}


@dataclass
class WheelFacts:
    file: str
    package: str
    release: str
    local: str  # What follows "+" in the version: "cu118".
    requires: list[str] = field(default_factory=list)  # Requires-Dist, extras included.
    built: dict[str, str] = field(default_factory=dict)  # By family, as the wheel records it.
    bundled: list[str] = field(default_factory=list)  # GPU libraries inside the wheel.
    needed: dict[str, list[str]] = field(default_factory=dict)  # DT_NEEDED to who asks for it.
    opens: list[str] = field(default_factory=list)  # Other GPU libraries that the code names.
    sass: dict[str, int] = field(default_factory=dict)  # Capability to count of fatbin entries.
    ptx: dict[str, int] = field(default_factory=dict)
    gencode: list[str] = field(default_factory=list)  # nvcc targets, if recorded: "sm_80".
    gfx: list[str] = field(default_factory=list)
    glibc: str | None = None

    def pins(self) -> list[str]:
        """The requirements that name NVIDIA's packages."""
        return [line for line in self.requires if re.match(GPU_PACKAGE, line)]


def normalise(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package).lower()


def tensorflow_sonames(header: str) -> set[str]:
    defined = dict(re.findall(r'#define TF_(\w+)_VERSION "([\d.]+)"', header))
    sonames: set[str] = set()
    for stem, macros in TENSORFLOW_MACROS.items():
        versions = [defined[macro] for macro in macros if macro in defined]
        sonames.update(f"lib{stem}.so.{version}" for version in versions[:1])
    return sonames


def add_text(facts: WheelFacts, member: str, text: str) -> None:
    if member.endswith("cuda/cuda_config.h"):
        facts.opens += tensorflow_sonames(text)
    elif member.startswith("jax_plugins/"):
        facts.opens += re.findall(r'"(lib(?:cu|nv|nccl)[\w-]+\.so(?:\.\d+)*)"', text)
    for suffix, patterns in BUILD_RECORDS.items():
        for family, pattern in patterns.items():
            if member.endswith(suffix) and (found := re.search(pattern, text, re.M)):
                version = found.group(1)
                if version.isdigit() and len(version) >= 5:  # 60100 is 6.1.
                    version = f"{int(version) // 10000}.{int(version) // 100 % 100}"
                facts.built[family] = version


def add_library(facts: WheelFacts, library: dict[str, Any], sonames: list[str]) -> None:
    for soname in library["needed"]:
        if soname in sonames:
            facts.needed.setdefault(soname, []).append(library["path"].rpartition("/")[2])
    facts.opens += library["opens"]
    facts.gfx += library["gfx"]
    for total, key in ((facts.sass, "sass_entries"), (facts.ptx, "ptx_entries")):
        for capability, count in library[key].items():
            total[capability] = total.get(capability, 0) + count


def recorded_targets(file: IO[bytes]) -> list[str]:
    """The targets in the nvcc flags that PyTorch keeps as text in its library."""
    targets: list[bytes] = []
    text = b""
    while piece := file.read(1 << 24):
        text = text[-100:] + piece
        targets += re.findall(rb"-gencode;arch=compute_\w+,code=(\w+)\W", text)
    return [target.decode() for target in targets]


def is_evidence(member: str) -> bool:
    """Whether a text file of the wheel can hold a fact."""
    return member.endswith(("cuda/cuda_config.h", *BUILD_RECORDS)) or (
        member.startswith("jax_plugins/") and member.endswith(".py")
    )


def read_wheel(wheel: Path) -> WheelFacts:
    parts = wheel.name.split("-")
    if wheel.suffix != ".whl" or len(parts) < 5:
        raise ValueError("not the file name of a wheel")
    release, _, local = parts[1].partition("+")
    facts = WheelFacts(wheel.name, normalise(parts[0]), release, local)
    subject = read_subject(wheel)
    facts.requires, facts.built = subject["requires"], subject["built"]
    facts.bundled, facts.glibc = subject["brings"], subject["glibc"]
    # A renamed copy of cuDNN's front library still opens the rest of cuDNN by the usual names.
    for major in re.findall(r"libcudnn-\w+\.so\.(\d+)", " ".join(facts.bundled)):
        facts.opens.append(f"libcudnn.so.{major}")
    for library in subject["libraries"]:
        if not library["vendor"]:  # A vendor's library has needs and targets of its own.
            add_library(facts, library, subject["sonames"])
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.namelist():
            if is_evidence(member):
                add_text(facts, member, archive.read(member).decode(errors="replace"))
            elif re.search(r"/libtorch_cuda\w*\.so$", member):
                with archive.open(member) as file:
                    facts.gencode += recorded_targets(file)
    facts.needed = {k: sorted(v) for k, v in sorted(facts.needed.items())}
    facts.opens = sorted(set(facts.opens) - set(facts.needed) - set(facts.bundled))
    facts.sass = {key: facts.sass[key] for key in sorted(facts.sass, key=version_key)}
    facts.ptx = {key: facts.ptx[key] for key in sorted(facts.ptx, key=version_key)}
    facts.gencode = sorted(set(facts.gencode), key=version_key)
    facts.gfx = sorted(set(facts.gfx), key=lambda target: (len(target), target))
    return facts
