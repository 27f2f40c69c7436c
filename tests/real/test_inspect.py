"""Real wheels with no row in the matrix."""

import subprocess
import sys

import pytest
from support.user import CACHE

FAISS = "faiss-gpu-cu12==1.14.1.post1"
MACHINE = ["--driver", "580.65.06", "--gpu"]
WHEEL_FLAGS = ["--python-version", "3.11", "--only-binary", ":all:", "--no-deps"]


def wheel(requirement):
    folder = CACHE / "wheels" / requirement.replace("==", "-")
    if not list(folder.glob("*.whl")):
        download = [sys.executable, "-m", "pip", "download", "-q", "--no-cache-dir", *WHEEL_FLAGS]
        subprocess.run([*download, "-d", folder, requirement], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def faiss(python_with):
    """Installed without the NVIDIA wheels that it declares."""
    return python_with("3.11", FAISS, "--no-deps", "numpy==2.2.6", "packaging")


def test_faiss_gets_what_it_loads_and_then_runs(real, faiss):
    prefix = real.install("faiss", "--python", faiss, *MACHINE, "A100")
    plan = real.json("apply", "--python", faiss, *MACHINE, "A100", "--prefix", prefix)
    assert plan["changed"] is False
    names = {path.name.split(".")[0] for path in (prefix / "gpu/lib").glob("*.so*")}
    assert names == {"libcudart", "libcublas", "libcublasLt", "libnvrtc", "libnvrtc-builtins"}
    # Its own loader would look for the NVIDIA wheels' metadata.
    script = """
import json, os
os.environ["_FAISS_WHEEL_DISABLE_CUDA_PRELOAD"] = "1"
import faiss, numpy
index = faiss.IndexFlatL2(2)
index.add(numpy.array([[0, 0], [5, 5]], "float32"))
nearest = index.search(numpy.array([[4, 4]], "float32"), 1)[1].tolist()
files = {line.split()[-1] for line in open("/proc/self/maps") if "libcu" in line}
print(json.dumps({"nearest": nearest, "files": sorted(files)}))
"""
    report = real.python_report(faiss, script, prefix)
    assert report["nearest"] == [[1]]
    ours = [file for file in report["files"] if "libcublas" in file or "libcudart" in file]
    assert len(ours) == 3
    assert all(file.startswith(str(real.home)) for file in ours)
    assert "faiss-gpu-cu12 1.14.1.post1" in real.run("status", "--prefix", prefix).stdout


def test_faiss_is_refused_for_an_h100(real, faiss):
    code, text = real.error("plan", "--python", faiss, *MACHINE, "H100", exit=3)
    assert code == "gpu_too_new"
    assert "faiss-gpu-cu12 1.14.1.post1 has no code for the H100" in text


@pytest.mark.parametrize(
    ("requirement", "facts"),
    [
        ("torchvision==0.20.1", {"cuda": "12.4", "ptx": ["5.0"], "abi": "pre-cxx11"}),
        ("torchvision==0.29.2", {"cuda": "13.2", "ptx": ["12.0"], "abi": "stable"}),
    ],
)
def test_an_extension(real, requirement, facts):
    (subject,) = real.json("inspect", wheel(requirement))["subjects"]
    assert {key: subject[key] for key in facts} == facts
    assert subject["framework"] == "torch"
    # It ships a runtime under a hashed name, and still needs the plain one.
    assert subject["sonames"] == ["libcudart.so." + facts["cuda"][:2]]


def test_bitsandbytes_has_compressed_code_of_both_vendors(real):
    (subject,) = real.json("inspect", wheel("bitsandbytes==0.50.2"))["subjects"]
    libraries = {each["path"].rpartition("_")[2]: each for each in subject["libraries"]}
    for digits in ("118", "121", "124", "126", "128", "130", "132"):
        library = libraries[f"cuda{digits}.so"]
        assert (library["cuda"], library["ptx"]) == (f"{digits[:2]}.{digits[2]}", [])
    for name in ("rocm64.so", "rocm715.so"):
        assert {"gfx90a", "gfx942", "gfx1100"} <= set(libraries[name]["gfx"])
