"""`sync` with a project's own lock, and with packages from repositories and folders."""

import subprocess
from pathlib import Path

import pytest
from support.projects import UV, versions
from support.wheels import PYTHON, add_wheel

PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = {}\n'
BACKEND = """
import zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(folder + "/demo-1-py3-none-any.whl", "w") as wheel:
        wheel.write("demo.py")
        wheel.writestr("demo-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: demo\\nVersion: 1\\n")
        wheel.writestr("demo-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("demo-1.dist-info/RECORD", "demo.py,,\\n")
    return "demo-1-py3-none-any.whl"
"""


def uv(dev, *words):
    command = [UV, *words, "-q", "--no-index", "-f", dev.wheels]
    subprocess.run(command, cwd=dev.folder, env=dev.user.env, check=True)


def warnings(report, code):
    return " ".join(w["message"] for w in report["warnings"] if w["code"] == code)


def write_demo(dev, answer):
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    if not (dev.folder / "demo").exists():
        dev.write(system, "demo/pyproject.toml")
        dev.write(BACKEND, "demo/backend.py")
    dev.write(f"ANSWER = {answer}", "demo/demo.py")


def answer(dev):
    return int(dev.python("-I", "-c", "import demo; print(demo.ANSWER)"))


def test_a_uv_lock_that_forks_on_two_levels(dev):
    add_wheel(dev.wheels, "plain", "2.0")
    for version in ("1.0", "2.0"):
        add_wheel(dev.wheels, "top", version, requires=[f"plain=={version}"])
    wanted = [f"top==1.0; python_version<'{PYTHON}'", f"top==2.0; python_version>='{PYTHON}'"]
    dev.write(PROJECT.format(wanted), "pyproject.toml")
    uv(dev, "lock")
    assert versions(dev.sync("--python", PYTHON)) == {"plain": "2.0", "top": "2.0"}


@pytest.mark.parametrize(
    ("wanted", "said"),
    [
        (["plain>=2"], "lacks plain>=2"),
        (["plain", "other"], "lacks other"),
        ([], "still has plain"),
    ],
)
def test_a_lock_that_is_older_than_the_project(dev, wanted, said):
    dev.write(PROJECT.format(["plain"]), "pyproject.toml")
    uv(dev, "lock")
    assert not warnings(dev.sync(), "stale_lock")
    dev.write(PROJECT.format(wanted), "pyproject.toml")
    assert said in warnings(dev.sync(), "stale_lock")
    code, text = dev.refusal("--locked", exit=1)
    assert code == "lock_outdated" and "uv lock" in text


@pytest.mark.parametrize("name", ["uv.lock", "pylock.toml"])
def test_a_lock_that_was_made_with_an_override(dev, name):
    add_wheel(dev.wheels, "top", "1.0", requires=["plain>=2"])
    overrides = '[tool.uv]\noverride-dependencies = ["plain==1.0"]\n'
    dev.write(PROJECT.format(["top"]) + overrides, "pyproject.toml")
    uv(dev, "export", "-o", "pylock.toml")
    if name == "pylock.toml":
        (dev.folder / "pyproject.toml").unlink()
    assert versions(dev.sync("-r", name)) == {"plain": "1.0", "top": "1.0"}


def test_only_update_moves_a_package_off_its_commit(dev):
    def commit(number):
        write_demo(dev, number)
        git = ["git", "-c", "user.name=u", "-c", "user.email=u@example.com"]
        for words in (["init"], ["add", "."], ["commit", "-m", "x"], ["tag", f"v{number}"]):
            subprocess.run(git + words, cwd=dev.folder / "demo", check=True, capture_output=True)

    commit(1)
    dev.write(f"demo @ git+file://{dev.folder}/demo\n")
    dev.sync()
    commit(2)
    dev.on_prefix("add", "plain")
    assert answer(dev) == 1
    dev.on_prefix("update", "demo")
    assert answer(dev) == 2
    dev.write(f"demo @ git+file://{dev.folder}/demo@v1\n")
    dev.sync()
    assert answer(dev) == 1


def test_update_builds_a_folder_again(dev):
    write_demo(dev, 1)
    dev.write("./demo\n")
    dev.sync()
    write_demo(dev, 2)
    assert dev.sync()["changed"] is False
    dev.on_prefix("update", "demo")
    assert answer(dev) == 2


def test_no_index_is_kept_to(dev, serve):
    host = serve()
    del dev.user.env["GPUENV_MIRROR"]
    dev.user.env["GPUENV_PYPI_URL"] = host.url
    dev.write(f"--no-index\n-f {dev.wheels}\nplain\n")
    assert versions(dev.sync("--lock-only")) == {"plain": "1.0"} and not host.requests


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("setup.py", "# python_requires='>3'\nsetup(name='x', python_requires='<3.4')"),
        ("setup.cfg", "[options]\npython_requires = <3.4\n"),
    ],
)
def test_the_python_that_setuptools_is_told_of(dev, name, text):
    dev.write(text, name)
    code, said = dev.refusal("--python", PYTHON, exit=3)
    assert code == "wrong_python" and "python<3.4" in said


def test_an_extra_that_a_package_lacks_is_named(dev):
    dev.write("plain[typo]\n")
    assert "typo" in warnings(dev.sync(), "unknown_extra")


def test_an_added_pin_is_named_and_can_be_taken_back(dev):
    add_wheel(dev.wheels, "plain", "2.0")
    dev.write("plain>=2\n")
    dev.sync()
    assert versions(dev.on_prefix("add", "plain==1.0")) == {"plain": "1.0"}
    assert "in the place of plain>=2" in dev.user.run("sync", dev.folder).stderr
    assert versions(dev.on_prefix("add", "plain")) == {"plain": "2.0"}


def test_what_was_added_by_hand_is_told_apart(dev):
    dev.write("plain\n")
    dev.sync()
    dev.pip("install", "other")
    (dev.venv / "bin/script").write_text("mine")
    dev.write("plain\nother\n")
    report = dev.sync()
    assert not warnings(report, "added_by_hand")
    assert [Path(path).read_text() for path in report["kept"]] == ["mine"]


def test_standard_input_cannot_be_a_projects_file(dev):
    assert "standard input" in dev.refusal("-r", "-", exit=2)[1]
