"""check_wheel.py against tiny wheels of real ELF files: each kind of difference is caught."""

from __future__ import annotations

import json
import os
import struct
import subprocess
import sys
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pytest
from support.elf import offload_bundle
from support.user import BINARY

TOOL = Path(__file__).resolve().parents[2] / "tools" / "check_wheel.py"
PTX, CUBIN = 1, 2
WHEEL = "demo-1.0.0-cp311-cp311-linux_x86_64.whl"
CUDA = {"tested": "12.1", "range": ">=12.1,<13"}
CUDNN = {"tested": "9.1", "range": ">=9.1,<10"}
ROW = {
    "releases": ["1.0.0"],
    "python": "3.9-3.12",
    "needs": {"cuda": CUDA, "cudnn": CUDNN},
    "sonames": ["libcublas.so.12", "libcudnn.so.9"],
    "sass": ["7.0", "8.0"],
    "ptx": ["8.0"],
    "glibc": "2.17",
}


def fatbin(*entries: tuple[int, int]) -> bytes:
    body = b"".join(struct.pack("<HHIQ12xI32x", kind, 0, 64, 0, arch) for kind, arch in entries)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def library(
    folder: Path, links: Iterable[str] = (), data: bytes = b"", code: dict[str, bytes] | None = None
) -> bytes:
    """A shared object that links the given sonames, holds both, and needs glibc 2.17."""

    def gcc(output: str, source: str, *flags: str) -> None:
        command = ["gcc", "-shared", "-fPIC", "-nostdlib", "-o", output, "-xc", "-", "-xnone"]
        subprocess.run([*command, *flags], input=source, text=True, cwd=folder, check=True)

    for soname in links:
        gcc(soname, "int stub;", f"-Wl,-soname,{soname}")
    source = f"const unsigned char data[] = {{{','.join(map(str, data + bytes(1)))}}};"
    for name, content in (code or {}).items():
        source += f'__attribute__((section("{name}"))) const unsigned char code[] = '
        source += f"{{{','.join(map(str, content))}}};"
    source += "int clock_getres(int, void *); int call(void) { return clock_getres(0, 0); }"
    gcc("out.so", source, "-Wl,--no-as-needed", *links, "-lc")
    return (folder / "out.so").read_bytes()


def wheel(path: Path, members: dict[str, bytes], requires: Iterable[str] = ()) -> Path:
    with zipfile.ZipFile(path, "w") as archive:
        metadata = "".join(f"Requires-Dist: {line}\n" for line in requires)
        archive.writestr("demo.dist-info/METADATA", metadata)
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def run(*arguments: object) -> tuple[int, str]:
    command = [sys.executable, "-B", str(TOOL), *map(str, arguments)]
    env = os.environ | {"GPUENV_BINARY": BINARY}
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    return result.returncode, result.stdout + result.stderr


def check(path: Path, *rows: dict[str, Any], name: str = "demo") -> tuple[int, str]:
    matrix = {"schema": 1, "kind": "framework", "name": name, "builds": rows}
    (path.parent / "matrix.json").write_text(json.dumps(matrix))
    return run("--compat", path.parent, path)


@pytest.fixture(scope="module")
def code(tmp_path_factory: pytest.TempPathFactory) -> bytes:
    kernels = fatbin((CUBIN, 70), (CUBIN, 80), (PTX, 80)) * 5 + fatbin((CUBIN, 90))
    folder = tmp_path_factory.mktemp("code")
    return library(folder, ["libcublas.so.12"], b"libcudnn.so.9\0", {".nv_fatbin": kernels})


@pytest.fixture
def demo(tmp_path: Path, code: bytes) -> Path:
    pin = 'nvidia-cudnn-cu12<10,>=9.1; extra == "cuda"'
    return wheel(tmp_path / WHEEL, {"demo/core.so": code}, [pin])


def test_a_true_row_agrees_although_one_kernel_has_another_target(demo: Path) -> None:
    assert check(demo, ROW) == (0, f"{WHEEL}: agrees with its row\n")


def test_show_prints_the_facts(demo: Path) -> None:
    status, output = run("--show", demo)
    facts = json.loads(output)
    assert status == 0
    assert facts["needed"] == {"libcublas.so.12": ["core.so"]}
    assert facts["opens"] == ["libcudnn.so.9"]
    assert facts["sass"] == {"7.0": 5, "8.0": 5, "9.0": 1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"releases": ["1.0.1"]}, "no row describes"),
        ({"sonames": ["libcudnn.so.9"]}, "lacks libcublas.so.12, which core.so links"),
        ({"sonames": ["libcublas.so.11", "libcudnn.so.9"]}, "lacks libcublas.so.12"),
        ({"sonames": ["libcublas.so.12", "libcudnn.so.8"]}, "libcudnn.so.9, which the wheel opens"),
        ({"sonames": ["libcublas.so.12", "libcufft.so.11"]}, "libcufft.so.11, which the wheel nev"),
        ({"sass": ["7.0", "8.0", "9.0"]}, "sass: "),
        ({"sass": ["8.0"]}, "sass: "),
        ({"ptx": []}, "ptx: "),
        ({"glibc": "2.12"}, "the wheel needs 2.17"),
        ({"python": "3.8-3.10"}, "the wheel is for 3.11"),
        ({"libraries": "wheel"}, "brings no GPU library"),
        ({"needs": {"cuda": {**CUDA, "tested": "11.8"}, "cudnn": CUDNN}}, "was built with 12"),
        ({"needs": {"cuda": CUDA, "cudnn": {**CUDNN, "tested": "9.0"}}}, "tested with 9.0"),
        ({"needs": {"cuda": CUDA, "cudnn": {**CUDNN, "range": ">=9.0"}}}, "the row takes >=9.0"),
    ],
)
def test_a_difference_is_caught(demo: Path, change: dict[str, Any], message: str) -> None:
    status, output = check(demo, ROW | change)
    assert status == 1
    assert message in output


def test_torch_is_found_by_its_tag_and_judged_by_its_pins_and_flags(tmp_path: Path) -> None:
    kernels = {".nv_fatbin": fatbin((CUBIN, 50), (CUBIN, 80))}
    data = b"-gencode;arch=compute_80,code=sm_80"
    members = {
        "torch/lib/libtorch_cuda.so": library(tmp_path, data=data, code=kernels),
        "torch/version.py": b"cuda: Optional[str] = '12.1'\n",
    }
    pins = ["nvidia-cudnn-cu12 (==9.1.0.70) ; platform_system == 'Linux'"]
    plain = wheel(tmp_path / "torch-1.0.0-cp311-cp311-linux_x86_64.whl", members, pins)
    tagged = wheel(tmp_path / "torch-1.0.0+cu124-cp311-cp311-linux_x86_64.whl", members, pins)
    row = ROW | {"libraries": "wheel", "sass": ["8.0"], "ptx": []}
    default = row | {"variant": "cu121", "default": True}
    other = row | {"variant": "cu124", "needs": {"cuda": {"tested": "12.4", "range": "==12.4"}}}
    assert check(plain, other, default, name="torch")[0] == 0
    assert "does not say" in check(plain, default | {"libraries": None}, name="torch")[1]
    assert "no row" in check(tagged, default, name="torch")[1]
    output = check(tagged, default, other, name="torch")[1]
    assert "tested with 12.4, the wheel was built with 12.1" in output
    assert "cudnn: the row lacks it" in output


def test_tensorflow_sonames_come_from_its_header(tmp_path: Path, code: bytes) -> None:
    header = b'#define TF_CUSOLVER_VERSION "11"\n'
    path = wheel(tmp_path / WHEEL, {"demo/core.so": code, "demo/cuda/cuda_config.h": header})
    assert "lacks libcusolver.so.11, which the wheel opens" in check(path, ROW)[1]


def test_jax_plugin_finds_the_row_of_its_cuda_major(tmp_path: Path, code: bytes) -> None:
    path = wheel(tmp_path / "jax_cuda12_pjrt-1.0.0-py3-none-linux_x86_64.whl", {"p.so": code})
    rows = [ROW | {"variant": f"cuda{n}", "package": f"jax-cuda{n}-plugin"} for n in (13, 12)]
    assert check(path, rows[0] | {"sass": []}, rows[1], name="jax")[0] == 0
    assert "no row" in check(path, rows[0], name="jax")[1]


def test_amd_targets(tmp_path: Path) -> None:
    core = library(tmp_path, ["libamdhip64.so.6"], code=offload_bundle("gfx90a"))
    path = wheel(tmp_path / WHEEL, {"core.so": core})
    rocm = {"needs": {"rocm": {"tested": "6.0", "range": "==6"}}, "sonames": ["libamdhip64.so.6"]}
    row = ROW | rocm | {"sass": [], "ptx": []}
    assert check(path, row | {"gfx": ["gfx90a"]})[0] == 0
    assert "gfx: " in check(path, row | {"gfx": ["gfx90a", "gfx942"]})[1]


def test_through(tmp_path: Path) -> None:
    path = wheel(tmp_path / "demo-1.0.0-py3-none-any.whl", {}, ["engine (<5,>=4.0)"])
    row = {"releases": ["1.0.0"], "python": "3.9-3.12"}
    assert check(path, row | {"through": {"name": "engine", "range": ">=4.0,<5"}})[0] == 0
    assert check(path, row | {"through": {"name": "engine", "range": ">=3.0,<5"}})[0] == 1


@pytest.mark.parametrize("name", [WHEEL, "notes.txt"])
def test_an_unreadable_file_is_named(tmp_path: Path, name: str) -> None:
    (tmp_path / name).write_text("not a zip file")
    status, output = check(tmp_path / name, ROW)
    assert status == 2
    assert output.startswith(f"error: cannot read {tmp_path / name}")
