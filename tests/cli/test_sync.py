"""`sync` chooses, locks and installs a whole project, with the real uv."""

import hashlib
import json
import subprocess

import pytest
from support import packages
from support.projects import (
    A100,
    CUDART,
    H100,
    UV,
    add_extension,
    add_gpu_package,
    add_torch,
    index_files,
    versions,
)
from support.user import snapshot
from support.wheels import PYTHON, add_wheel

MAPS = "import ctypes, sys; ctypes.CDLL(sys.argv[1]); print(open('/proc/self/maps').read())"


def uv_alone(dev):
    command = [UV, "pip", "compile", "-q", "--no-index", "-f", dev.wheels, "requirements.txt"]
    return subprocess.check_output(command, cwd=dev.folder, env=dev.user.env, text=True)


def test_from_a_requirements_file_to_an_ordinary_venv(dev):
    add_gpu_package(dev.wheels, "search", "1.0", 80, requires=["plain"])
    dev.write("search\n")
    report = dev.sync(*A100)
    wheel = dev.wheels / "plain-1.0-py3-none-any.whl"
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    plain = {"name": "plain", "version": "1.0", "file": wheel.name, "sha256": digest}
    assert report["packages"][0] == plain and report["python"]["version"].startswith(PYTHON)
    assert (report["changed"], report["prefix"], report["excluded"]) == (True, str(dev.venv), [])
    imports = [c for c in report["selftest"]["checks"] if c["stage"] == "import"]
    assert [(c["name"], c["status"]) for c in imports] == [("import search", "passed")]
    said = dev.python("-c", "import plain, sys; print(sys.prefix, sys.executable)")
    assert said == f"{dev.venv} {dev.venv}/bin/python"
    script = '. "$0/bin/activate" && command -v python && echo "$VIRTUAL_ENV"'
    said = subprocess.check_output(["bash", "-c", script, dev.venv], text=True)
    assert said.split() == [f"{dev.venv}/bin/python", str(dev.venv)]
    assert str(dev.user.home) not in dev.lock.read_text() and "://" not in dev.lock.read_text()

    before = snapshot(dev.folder)
    (dev.user.home / "bin/uv").unlink()
    assert dev.sync()["changed"] is False and dev.sync(*A100)["changed"] is False
    assert snapshot(dev.folder) == before


def test_only_an_older_release_has_code_for_the_gpu(dev):
    for version, native in (("1.0", 90), ("2.0", 80), ("3.0", 80)):
        add_gpu_package(dev.wheels, "search", version, native)
    dev.write("search\n")
    assert "search==3.0" in uv_alone(dev)
    report = dev.sync(*H100)
    assert versions(report) == {"search": "1.0"}
    assert [(e["name"], e["version"]) for e in report["excluded"]] == [
        ("search", "3.0"),
        ("search", "2.0"),
    ]
    assert "has no code for the H100" in report["excluded"][0]["reason"]
    dev.write("search>=2\n")
    code, text = dev.refusal(*H100, exit=3)
    assert code == "gpu_too_new" and "search 3.0 has no code" in text and "search 2.0" in text


def test_only_an_older_release_binds_to_the_framework(dev):
    add_torch(dev.wheels, "2.5.1", ["_ZN3c103oldEv"])
    add_extension(dev.wheels, "ops", "1.0", "_ZN3c103oldEv")
    add_extension(dev.wheels, "ops", "2.0", "_ZN3c103newEv")
    dev.write("ops\n")
    assert "ops==2.0" in uv_alone(dev)
    report = dev.sync(*A100)
    assert versions(report) == {"ops": "1.0", "torch": "2.5.1"}
    assert "another torch than 2.5.1" in report["excluded"][0]["reason"]


def test_a_pin_that_only_uv_can_see_chooses_the_framework(dev):
    for version in ("2.0.1", "2.5.1"):
        add_torch(dev.wheels, version)
    add_wheel(dev.wheels, "torchdata", "0.6.1", requires=["torch==2.0.1"])
    dev.write("torch>=2.0.1\ntorchdata==0.6.1\n")
    assert versions(dev.sync(*A100))["torch"] == "2.0.1"


def test_a_framework_that_no_line_names_is_held_against_the_driver(dev):
    for version in ("2.5.1", "2.15.0"):
        add_torch(dev.wheels, version)
    add_wheel(dev.wheels, "peft", "1.0", requires=["torch"])
    dev.write("peft\n")
    assert versions(dev.sync("--driver", "550.54.14", "--gpu", "A100"))["torch"] == "2.5.1"


def test_a_build_comes_from_pytorchs_index_for_its_cuda(dev, serve):
    built = dev.user.home / "cu118"
    built.mkdir()
    add_torch(built, "2.5.1+cu118", requires=["plain"])
    add_wheel(built, "plain", "9.0")
    add_torch(dev.wheels, "2.5.1", requires=["plain"])
    files = index_files(built.iterdir(), "/whl/cu118") | index_files(
        dev.wheels.iterdir(), "/simple"
    )
    server = serve(routes=files)
    del dev.user.env["GPUENV_MIRROR"]
    dev.user.env.update(
        GPUENV_PYPI_URL=f"{server.url}/simple", GPUENV_PYTORCH_URL=f"{server.url}/whl"
    )
    dev.write("torch==2.5.1\n")
    old_driver = ["--driver", "470.256.02", "--gpu", "A100"]
    assert versions(dev.sync(*old_driver)) == {"plain": "1.0", "torch": "2.5.1+cu118"}
    assert "127.0.0.1" not in dev.lock.read_text()
    report = dev.sync("--locked", "--prefix", dev.user.home / "elsewhere")
    assert versions(report)["torch"] == "2.5.1+cu118"


def test_with_a_mirror_nothing_else_is_asked(dev, serve):
    server = serve()
    dev.user.env.update(UV_DEFAULT_INDEX=server.url, PIP_INDEX_URL=server.url)
    dev.write(f"--extra-index-url {server.url}\n-f {server.url}\nplain\nabsent\n")
    code, text = dev.refusal(exit=3)
    assert code == "unresolvable" and "absent" in text and "mirror" in text
    assert server.requests == [] and sorted(dev.folder.iterdir()) == [
        dev.folder / "requirements.txt"
    ]


def test_python_finds_the_prefixs_libraries_before_any_others(dev, world):
    dev.with_archives(world)
    add_gpu_package(dev.wheels, "search", "1.0", 80, needs=["libcudart.so.11.0"], cuda="11.0")
    dev.write("search\n")
    dev.sync(*A100, "--with", "cuda==11.0")
    other = dev.user.home / "other"
    packages.write_files(
        other, {"libcudart.so.11.0": packages.library("libcudart.so.11.0", "11.4")}
    )
    for env in ({}, {"LD_LIBRARY_PATH": str(other)}):
        mapped = dev.python("-c", MAPS, "libcudart.so.11.0", env=env)
        assert f"{dev.venv}/.gpuenv/generations/1/lib" in mapped and str(other) not in mapped
    dev.on_prefix("apply", "--set", "LEVEL=2")
    show = ["-c", "import os, search; print(os.environ['LEVEL'])"]
    assert (dev.python(*show), dev.python(*show, env={"LEVEL": "0"})) == ("2", "0")
    assert dev.sync()["changed"] is False


def test_a_wheels_libraries_come_before_other_copies_too(dev):
    runtime = packages.library("libcudart.so.12", "12.4.127")
    add_wheel(dev.wheels, "nvidia_cuda_runtime_cu12", "12.4.127", files={CUDART: runtime})
    add_torch(dev.wheels, "2.5.1", requires=["nvidia-cuda-runtime-cu12"])
    dev.write("torch==2.5.1\n")
    assert dev.sync(*A100)["archives"] == []
    packages.write_files(dev.user.home / "other", {"libcudart.so.12": runtime})
    env = {"LD_LIBRARY_PATH": str(dev.user.home / "other")}
    assert "site-packages/" + CUDART in dev.python("-c", MAPS, "libcudart.so.12", env=env)


def test_pip_works_inside_and_keeps_the_framework(dev):
    for version in ("2.5.1", "2.6.0"):
        add_torch(dev.wheels, version)
    add_wheel(dev.wheels, "eager", "1.0", requires=["torch>=2.6"])
    dev.write("torch==2.5.1\n")
    dev.sync(*A100)
    dev.pip("install", "plain")
    assert dev.pip("install", "eager", check=False).returncode != 0
    assert dev.python("-c", "import plain, torch; print(torch.__version__)") == "2.5.1"


def test_a_changed_project_keeps_the_other_versions_until_update(dev):
    dev.write("plain\n")
    dev.sync()
    add_wheel(dev.wheels, "plain", "2.0")
    add_wheel(dev.wheels, "other", "2.0")
    dev.write("plain\nother==1.0\n")
    assert dev.refusal("--locked", exit=1)[0] == "lock_outdated"
    assert versions(dev.sync()) == {"other": "1.0", "plain": "1.0"}
    dev.write("plain\nother\n")
    assert versions(dev.on_prefix("update", "plain")) == {"other": "1.0", "plain": "2.0"}
    assert versions(dev.on_prefix("update")) == {"other": "2.0", "plain": "2.0"}


def test_add_and_drop_last_and_leave_the_projects_files_alone(dev):
    dev.write("plain\n")
    dev.sync()
    assert versions(dev.on_prefix("add", "other")) == {"other": "1.0", "plain": "1.0"}
    assert versions(dev.on_prefix("drop", "plain")) == {"other": "1.0"}
    assert dev.sync()["changed"] is False
    assert (dev.folder / "requirements.txt").read_text() == "plain\n"
    code, text = dev.user.error("drop", "plian", "--prefix", dev.venv, exit=2)
    assert code == "not_held" and "did you mean plain" in text
    assert dev.user.error("apply", "torch", "--prefix", dev.venv, exit=2)[0] == "synced_prefix"


def test_add_drop_and_update_in_a_prefix_of_libraries(user):
    def builds(command, *words):
        user.json(command, *words, "--no-selftest", "--prefix", user.prefix)
        status = user.json("status", "--prefix", user.prefix)
        return {f["name"]: f["version"] for f in status["frameworks"]}

    old = builds("apply", "torch", "torchvision==0.20.1", *A100)
    assert builds("drop", "torchvision") == {"torch": old["torch"]} == {"torch": "2.5.1"}
    assert builds("add", "torchaudio") == {"torch": "2.5.1", "torchaudio": "2.5.1"}
    assert user.json("status", "--prefix", user.prefix)["gpus"] == ["sm_80"]
    assert builds("update")["torch"] not in ("2.5.1", None)


def test_lock_only_and_dry_run_leave_the_prefix_alone(dev):
    add_gpu_package(dev.wheels, "search", "1.0", 90)
    add_gpu_package(dev.wheels, "search", "2.0", 80)
    dev.write("search\n")
    report = dev.sync("--dry-run", *H100)
    assert {"change": "added", "kind": "package", "name": "search", "from": None, "to": "1.0"} in (
        report["changes"]
    )
    assert not dev.lock.exists()
    assert versions(dev.sync("--lock-only", *H100)) == {"search": "1.0"} and not dev.venv.exists()
    locked = dev.lock.read_text()
    assert dev.user.error("apply", "--lock", dev.lock, "-p", dev.venv, exit=2)[0] == "synced_lock"
    assert dev.refusal("--locked", *A100, exit=3)[0] == "gpu_too_old" and not dev.venv.exists()
    assert versions(dev.sync("--locked", *H100)) == {"search": "1.0"}
    assert dev.lock.read_text() == locked
    assert versions(dev.sync(*A100)) == {"search": "2.0"}


def test_a_projects_own_lock_is_kept_to_or_refused(dev):
    add_wheel(dev.wheels, "plain", "2.0")
    digest = hashlib.sha256((dev.wheels / "plain-1.0-py3-none-any.whl").read_bytes()).hexdigest()
    entry = '[[packages]]\nname = "{}"\nversion = "{}"\n'
    wheels = 'wheels = [{{ url = "x", hashes = {{ sha256 = "{}" }} }}]\n'
    head = 'lock-version = "1.0"\n'
    dev.write(head + entry.format("plain", "1.0") + wheels.format("0" * 64), "pylock.toml")
    assert dev.refusal(exit=1)[0] == "hash_mismatch"
    dev.write(head + entry.format("plain", "1.0") + wheels.format(digest), "pylock.toml")
    assert versions(dev.sync()) == {"plain": "1.0"}
    dev.write(head + entry.format("torch", "2.15.0"), "pylock.toml")
    code, text = dev.refusal("--driver", "535.183.01", "--gpu", "A100", exit=3)
    assert code == "driver_too_old" and "pylock.toml to torch==2.14" in text


def test_conda_packages_without_a_twin_are_listed(dev):
    lines = [f"python={PYTHON}", "plain=7.7", "ffmpeg", "unheard-of", "pip:\n    - other"]
    dev.write("dependencies:\n" + "".join(f"  - {line}\n" for line in lines), "environment.yml")
    report = dev.sync()
    assert versions(report) == {"other": "1.0", "plain": "1.0"}
    said = " ".join(warning["message"] for warning in report["warnings"])
    assert all(word in said for word in ("ffmpeg", "unheard-of", "plain==7.7"))
    assert dev.sync("--locked", "--prefix", dev.user.home / "elsewhere")["changed"]


BACKEND = """
import zipfile
def build_editable(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(folder + "/demo-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("demo.pth", __file__.rpartition("/")[0])
        wheel.writestr("demo-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: demo\\nVersion: 1\\nRequires-Dist: plain\\n")
        wheel.writestr("demo-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("demo-1.dist-info/RECORD", "")
    return "demo-1-py3-none-any.whl"
"""


@pytest.mark.parametrize("dependencies", ['dependencies = ["plain"]', 'dynamic = ["dependencies"]'])
def test_the_project_itself_is_installed_to_be_edited(dev, dependencies):
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    dev.write(f'{system}[project]\nname = "demo"\nversion = "1"\n{dependencies}', "pyproject.toml")
    dev.write(BACKEND, "backend.py")
    dev.write("ANSWER = 42", "demo.py")
    assert [(p["name"], p.get("folder")) for p in dev.sync()["packages"]] == [
        ("demo", "."),
        ("plain", None),
    ]
    assert dev.python("-c", "import demo, plain; print(demo.ANSWER)") == "42"
    assert dev.sync("--locked", "--prefix", dev.user.home / "elsewhere")["changed"]


def test_it_says_which_file_it_follows_or_asks(dev):
    assert "has no requirements.txt" in dev.refusal(exit=2)[1]
    dev.write("plain\n")
    dev.write("other\n", "requirements-dev.txt")
    said = dev.user.run("sync", dev.folder, "--dry-run").stderr
    assert "requirements.txt, and not requirements-dev.txt" in said
    dev.write("dependencies: [other]\n", "environment.yml")
    code, text = dev.refusal(exit=2)
    assert code == "ambiguous_project" and "-r " in text
    assert versions(dev.sync("-r", "environment.yml")) == {"other": "1.0"}
    assert json.loads(dev.lock.read_text())["project"]["files"] == ["environment.yml"]
    assert dev.sync()["changed"] is False
