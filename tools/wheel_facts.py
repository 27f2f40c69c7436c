"""What a framework's wheel says about its GPU needs. Nothing in the wheel is run."""

from __future__ import annotations

import mmap
import re
import shutil
import struct
import tempfile
import zipfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from elf_facts import (
    CUBIN_ENTRY,
    PTX_ENTRY,
    capabilities,
    count_gpu_targets,
    is_elf,
    read_elf,
    version_key,
)

GPU_LIBRARY = (
    r"lib(?:cu(?:dart|blas|fft|rand|solver|sparse|pti|dnn|tensor|file)"
    r"|nv(?:rtc|JitLink|infer|onnxparser|ToolsExt|shmem)|nccl"
    r"|amdhip|hip|roc(?:blas|fft|rand|solver|sparse|tracer|tx)|rccl|MIOpen|hsa-runtime)"
    r"[\w-]*\.so(?:\.\d+)*"
)
GPU_PACKAGE = r"nvidia[-_]|cuda[-_]toolkit"
OFFLOAD_ENTRY = rb"hip(?:v4)?-amdgcn-amd-amdhsa-"

# Files in which a framework records the versions that it was compiled with.
BUILD_RECORDS = {
    "torch/version.py": {"cuda": r"^cuda\b.*'([\d.]+)'", "rocm": r"^hip\b.*'(\d+\.\d+)"},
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
    if member.endswith(".dist-info/METADATA") and member.count("/") == 1:
        facts.requires = re.findall(r"^Requires-Dist: (.*\S)", text, re.M)
    elif member.endswith("cuda/cuda_config.h"):
        facts.opens += tensorflow_sonames(text)
    elif member.startswith("jax_plugins/"):
        facts.opens += re.findall(f'"({GPU_LIBRARY})"', text)
    for suffix, patterns in BUILD_RECORDS.items():
        for family, pattern in patterns.items():
            if member.endswith(suffix) and (found := re.search(pattern, text, re.M)):
                version = found.group(1)
                if version.isdigit() and len(version) >= 5:  # 60100 is 6.1.
                    version = f"{int(version) // 10000}.{int(version) // 100 % 100}"
                facts.built[family] = version


def add_counts(total: dict[str, int], counts: Counter[int]) -> None:
    for architecture, count in counts.items():
        (capability,) = capabilities({architecture})
        total[capability] = total.get(capability, 0) + count


def amd_targets(data: mmap.mmap) -> set[str]:
    """Reads the entry names of clang's offload bundles, which have a length but no terminator."""
    targets = set()
    for entry in re.finditer(OFFLOAD_ENTRY, data):
        (length,) = struct.unpack_from("<Q", data, entry.start() - 8)
        if length < 100:
            name = data[entry.start() : entry.start() + length].decode(errors="replace")
            targets.update(re.findall(r"gfx[0-9a-f]+", name))
    return targets


def add_elf(facts: WheelFacts, name: str, path: Path) -> None:
    elf = read_elf(path)
    facts.glibc = max(filter(None, [facts.glibc, elf.glibc]), key=version_key, default=None)
    if re.fullmatch(GPU_LIBRARY, name):
        facts.bundled.append(name)  # A vendor's library: its needs and targets are its own.
        return
    for soname in elf.needed:
        if re.fullmatch(GPU_LIBRARY, soname):
            facts.needed.setdefault(soname, []).append(name)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:

        def strings(pattern: bytes) -> set[str]:
            return {found.decode() for found in re.findall(pattern, data)}

        facts.opens += strings(b"(" + GPU_LIBRARY.encode() + b")\0")
        if any(soname.startswith("libamdhip") for soname in elf.needed):
            facts.gfx += amd_targets(data)
        if name.startswith("libtorch_cuda"):
            facts.gencode += strings(rb"-gencode;arch=compute_\w+,code=(\w+)")
        if elf.sass or elf.ptx:
            targets = count_gpu_targets(data)
            add_counts(facts.sass, targets[CUBIN_ENTRY])
            add_counts(facts.ptx, targets[PTX_ENTRY])


def is_evidence(member: str) -> bool:
    """Whether a text file of the wheel can hold a fact."""
    return member.endswith((".dist-info/METADATA", "cuda/cuda_config.h", *BUILD_RECORDS)) or (
        member.startswith("jax_plugins/") and member.endswith(".py")
    )


def read_wheel(wheel: Path) -> WheelFacts:
    parts = wheel.name.split("-")
    if wheel.suffix != ".whl" or len(parts) < 5:
        raise ValueError("not the file name of a wheel")
    release, _, local = parts[1].partition("+")
    facts = WheelFacts(wheel.name, normalise(parts[0]), release, local)
    with zipfile.ZipFile(wheel) as archive, tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch) / "library"
        for member in archive.namelist():
            if is_evidence(member):
                add_text(facts, member, archive.read(member).decode(errors="replace"))
            elif re.search(r"\.so(\.\d+)*$", member):
                with archive.open(member) as packed, library.open("wb") as file:
                    shutil.copyfileobj(packed, file, 1 << 20)
                if is_elf(library):
                    add_elf(facts, member.rpartition("/")[2], library)
    facts.bundled = sorted(set(facts.bundled))
    facts.needed = {k: sorted(v) for k, v in sorted(facts.needed.items()) if k not in facts.bundled}
    facts.opens = sorted(set(facts.opens) - set(facts.needed) - set(facts.bundled))
    facts.sass = {key: facts.sass[key] for key in sorted(facts.sass, key=version_key)}
    facts.ptx = {key: facts.ptx[key] for key in sorted(facts.ptx, key=version_key)}
    facts.gencode = sorted(set(facts.gencode), key=version_key)
    facts.gfx = sorted(set(facts.gfx), key=lambda target: (len(target), target))
    return facts
