"""What `gpuenv inspect` reads from ELF files, wheels, folders and environments."""

import random
import struct
import zipfile

import pytest
from support.elf import elf, fatbin, library, offload_bundle, write
from support.gpu_code import Venv, compressed_bundle, cubin, cubin_fatbin, gpu_wheel
from support.user import snapshot

CUDA_12 = {"libcudart.so.12": [], "libcublas.so.12": [], "libc.so.6": ["f@GLIBC_2.27"]}


def inspect(user, *paths):
    return user.json("inspect", *paths)["subjects"]


def facts(subject, *keys):
    return tuple(subject[key] for key in keys)


def test_a_library_gives_every_promised_fact(user):
    path = library(user.home, "libk.so", needs=CUDA_12, sections=fatbin([70, 80], [80], (8, 4)))
    (subject,) = inspect(user, path)
    expected = {
        "name": "libk.so",
        "version": None,
        "arch": "x86_64",
        "sonames": ["libcublas.so.12", "libcudart.so.12"],
        "cuda": "12.4",
        "sass": ["7.0", "8.0"],
        "ptx": ["8.0"],
        "gfx": [],
        "glibc": "2.27",
        "framework": None,
    }
    assert {key: subject[key] for key in expected} == expected
    text = user.run("inspect", path).stdout
    assert all(piece in text for piece in ("CUDA 12.4", "glibc 2.27", "libcublas.so.12", "7.0 8.0"))


@pytest.mark.parametrize("codec", [None, "lz4", "zstd"])
@pytest.mark.parametrize("release", ["12.1", "13.2"])
def test_native_code_tells_the_cuda_release(user, release, codec):
    path = library(user.home, "libk.so", sections=cubin_fatbin(cubin(release), codec))
    assert facts(inspect(user, path)[0], "cuda", "sass") == (release, ["8.0"])


@pytest.mark.parametrize(
    ("soname", "cuda"),
    [("libcudart.so.11.0", "11"), ("libcudart.so.10.1", "10.1"), ("libcufft.so.11", None)],
)
def test_without_code_the_sonames_tell_what_they_can(user, soname, cuda):
    (subject,) = inspect(user, library(user.home, "libk.so", needs=[soname]))
    assert facts(subject, "platform", "cuda") == ("cuda", cuda)


def test_code_that_the_driver_cannot_use_elsewhere_is_not_counted(user):
    code = bytearray(fatbin([90], [90])[".nv_fatbin"])
    struct.pack_into("<Q", code, 16 + 72 + 40, 0x100011)  # compute_90a
    sections = {".nv_fatbin": bytes(code), "__nv_relfatbin": fatbin([], [70])[".nv_fatbin"]}
    (subject,) = inspect(user, library(user.home, "libk.so", sections=sections))
    assert facts(subject, "sass", "ptx") == (["9.0"], [])


def test_code_is_found_without_a_table_of_sections(user):
    content = bytearray(elf("libk.so", sections=fatbin([86])))
    content[60:64] = bytes(4)
    assert inspect(user, write(user.home / "libk.so", content))[0]["sass"] == ["8.6"]


@pytest.mark.parametrize(("version", "codec"), [(1, "zlib"), (2, "zstd"), (3, "zstd")])
def test_every_amd_bundle_of_a_library_is_read(user, version, codec):
    bundles = [
        compressed_bundle(["gfx90a:xnack-"], version, codec),
        offload_bundle("gfx1100"),
        compressed_bundle(["gfx942"], version, codec),
    ]
    section = b"".join(bundle[".hip_fatbin"].ljust(4096, b"\0") for bundle in bundles)
    path = library(user.home, "k.so", needs=["libamdhip64.so.6"], sections={".hip_fatbin": section})
    (subject,) = inspect(user, path)
    assert facts(subject, "gfx", "rocm", "cuda") == (["gfx90a", "gfx942", "gfx1100"], "6", None)


@pytest.mark.parametrize(
    ("symbol", "abi"),
    [
        ("_ZN3c106detail14torchCheckFailEPKcS2_jRKSs", "pre-cxx11"),
        ("_ZN3c106detail14torchCheckFailEPKcS2_jRKNSt7__cxx1112basic_stringIcEE", "cxx11"),
        ("aoti_torch_get_dim", "stable"),
        ("_ZN2at5emptyEv", None),
    ],
)
def test_a_module_shows_its_framework_and_abi(user, symbol, abi):
    (subject,) = inspect(user, library(user.home, "_C.so", needs={"libtorch_cpu.so": [symbol]}))
    assert facts(subject, "framework", "abi") == ("torch", abi)


def test_a_program_includes_what_it_links_but_not_the_machines_toolkit(user):
    toolkit = library(user.home / "cuda", "libcublas.so.12").parent
    lib = user.home / "app/lib"
    library(lib, "libcudart.so.12", "12.4.127")
    library(lib, "libggml.so", needs=CUDA_12, sections=fatbin([89]), runpath=f"$ORIGIN:{toolkit}")
    program = elf(None, needs=["libggml.so"], runpath="$ORIGIN/../lib")
    for path in (write(user.home / "app/bin/llama", program), user.home / "app"):
        (subject,) = inspect(user, path)
        assert facts(subject, "sonames", "brings") == (["libcublas.so.12"], ["libcudart.so.12"])
        assert subject["sass"] == ["8.9"]


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED])
def test_a_wheel_is_read_in_place_and_each_library_by_itself(user, method):
    hashed = "libcudart-1a2b3c4d.so.12"
    opened = {".rodata": b"\0libcudnn.so.9\0see libnccl.so.2 for more\0libcuda.so.1\0"}
    files = {
        "p/main.so": elf("main.so", needs=CUDA_12, sections=fatbin([70, 80]) | opened),
        "p/hopper.so": elf("hopper.so", needs=[hashed], sections=fatbin([90])),
        f"p.libs/{hashed}": elf(hashed, sections=fatbin([50, 60, 70, 80, 90])),
        "p/LICENSE": "text",
    }
    wheel = gpu_wheel(user.home, "My_Pkg", "1.2.post1", files, method)
    before = snapshot(user.home)
    (subject,) = inspect(user, wheel)
    assert snapshot(user.home) == before
    assert facts(subject, "name", "version", "sass") == ("my-pkg", "1.2.post1", ["7.0", "8.0"])
    assert subject["sonames"] == ["libcublas.so.12", "libcudart.so.12"]
    assert facts(subject, "brings", "opens", "driver") == ([hashed], ["libcudnn.so.9"], True)
    assert {each["path"]: each["sass"] for each in subject["libraries"]}["p/hopper.so"] == ["9.0"]


def test_a_large_member_reads_as_the_same_file_does_on_disk(user):
    """Its code lies across many of the decoder's saved states."""
    rng = random.Random(1)
    targets = [50 + n % 40 for n in range(120)]
    code = b"".join(
        cubin_fatbin(rng.randbytes(200) * rng.randrange(400), native=[target])[".nv_fatbin"]
        for target in targets
    )
    content = bytearray(elf("k.so", needs=CUDA_12, sections=fatbin([80])))
    old = struct.pack("<QQ", content.index(b"\x50\xed\x55\xba"), 16 + 72)
    at = content.rindex(old)
    content[at : at + 16] = struct.pack("<QQ", len(content), len(code))
    wheel = gpu_wheel(user.home, "k", "1", {"k.so": bytes(content + code)})
    packed, plain = inspect(user, wheel, write(user.home / "k.so", content + code))
    assert packed["libraries"] == plain["libraries"]
    assert list(plain["libraries"][0]["sass_entries"].values()) == [3] * 40


def test_a_wheel_in_zip64_form(user, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    wheel = gpu_wheel(user.home, "k", "1", {"a": "x" * 99, "k.so": elf("k.so", needs=CUDA_12)})
    assert b"PK\6\6" in wheel.read_bytes()
    assert inspect(user, wheel)[0]["cuda"] == "12"


def test_paddles_libraries_come_from_its_record(user):
    files = {
        "paddle/libs/libphi.so": elf("libphi.so", sections=fatbin([70])),
        "paddle/version/__init__.py": "cuda_version     = '11.8'\ncudnn_version    = '8.6.0'\n",
    }
    (subject,) = inspect(user, gpu_wheel(user.home, "paddlepaddle-gpu", "2.6.2", files))
    assert facts(subject, "cuda", "sonames") == ("11.8", ["libcublas.so.11", "libcudnn.so.8"])


@pytest.mark.parametrize(
    ("torch", "loaded"), [("12.6", "12.4"), ("12.0", "12.1"), ("13.2", "13.0")]
)
def test_bitsandbytes_loads_the_library_for_torchs_cuda(user, torch, loaded):
    venv = Venv(user.home / "venv")
    files = {
        f"bitsandbytes/libbitsandbytes_cuda{n}.so": elf("b", needs=[f"libcudart.so.{n // 10}"])
        for n in (121, 124, 128, 130)
    }
    venv.install("bitsandbytes", "0.50.2", files)
    record = {"torch/version.py": f"cuda: Optional[str] = '{torch}'\nhip: Optional[str] = None\n"}
    venv.install("torch", "2.8.0", record | {"torch/k.so": elf("k.so", sections=fatbin([80]))})
    subject = inspect(user, venv.folder)[0]
    assert facts(subject, "cuda", "sonames") == (loaded, [f"libcudart.so.{loaded[:2]}"])


def test_an_environment_lists_its_gpu_packages_and_who_serves_them(user):
    venv = Venv(user.home / "venv")
    module = elf("m.so", needs=CUDA_12, runpath="$ORIGIN/../nvidia/cublas/lib")
    venv.install("faiss", "1.0", {"faiss/m.so": module})
    cublas = {"nvidia/cublas/lib/libcublas.so.12": elf("libcublas.so.12")}
    venv.install("nvidia-cublas-cu12", "12.4.5.8", cublas)
    venv.install("numpy", "2.0", {"numpy/core.so": elf("core.so")})
    write(venv.site / "old.egg-info/PKG-INFO", "Name: old\nVersion: 1\n")
    write(venv.site / "old/k.so", module)
    for path in (venv.folder, venv.site):
        faiss, nvidia, old = inspect(user, path)
        assert faiss["sonames"] == old["sonames"] == ["libcublas.so.12", "libcudart.so.12"]
        assert faiss["served_by"] == {"libcublas.so.12": "nvidia-cublas-cu12"}
        assert facts(nvidia, "brings", "cuda") == (["libcublas.so.12"], "12")


def test_a_damaged_file_in_an_environment_is_a_warning(user):
    venv = Venv(user.home / "venv")
    venv.install("p", "1", {"p/cut.so": elf("cut.so")[:200], "p/gone.so": b""})
    (venv.site / "p/gone.so").unlink()
    warnings = user.run("inspect", venv.folder).stderr
    assert "p/cut.so was not read: it is cut short" in warnings
    assert "p/gone.so was not read: it is missing" in warnings
