"""--install-framework with the real pip, on small wheels from a local index."""

import json
import shutil
import signal
import subprocess
import sys
import time

import pytest
from support.user import REPOSITORY
from support.wheels import PYTHON, add_wheel, as_researcher, edit_framework


@pytest.fixture
def researcher(site):
    return as_researcher(site)


def refusal(user, *words, exit):
    return user.error("apply", "--install-framework", "--prefix", user.prefix, *words, exit=exit)


def test_the_whole_way_after_a_failure(researcher):
    researcher.prefix = researcher.home / "it's $here"
    options = ["--install-framework", "--hook", "--jupyter-kernel", "TF", "--modulefile", "m.lua"]
    actions = researcher.apply(*options, "--dry-run")["actions"]
    pip = "pip install tensorflow==2.4.4 'protobuf<3.21' ipykernel"
    assert {"action": "run", "subject": pip} in actions and not researcher.prefix.exists()

    (researcher.wheels / "ipykernel-6.0-py3-none-any.whl").rename(researcher.home / "away")
    code, text = refusal(researcher, *options, exit=1)
    assert code == "python_step_failed" and "ipykernel" in text and "libraries are in place" in text
    researcher.json("status", "--prefix", researcher.prefix, exit=1)

    add_wheel(researcher.wheels, "ipykernel", "6.0")
    text = researcher.run("apply", *options, "--prefix", researcher.prefix).stdout
    assert "and imports" in text and "outside the atomic switch" in text
    assert "pip install" not in researcher.run("apply", "--prefix", researcher.prefix).stdout
    script = '. "$0/activate" && python -c "import tensorflow"'
    subprocess.run(["sh", "-c", script, researcher.prefix], env=researcher.env, check=True)
    assert "VIRTUAL_ENV" in (researcher.home / "m.lua").read_text()

    kernel = researcher.home / ".local/share/jupyter/kernels/tf"
    assert (kernel / "kernel.json").exists()
    researcher.json("remove", "--prefix", researcher.prefix)
    assert not kernel.exists() and (researcher.prefix / "bin/python").exists()


def test_a_venv_that_was_stopped_is_finished_with_the_named_python(researcher):
    words = ["apply", "--install-framework", "--hook", "--python", sys.executable]
    process = researcher.start(*words, "--prefix", researcher.prefix)
    while not (researcher.prefix / "bin/python").exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    process.communicate()
    researcher.run(*words, "--prefix", researcher.prefix)
    assert (researcher.prefix / "bin/pip").exists()
    assert "gpuenv" in (researcher.prefix / "bin/activate").read_text()


def test_offline_pip_reads_the_mirror_alone_and_a_failed_import_is_an_error(researcher, world):
    for archive in world.mirror.iterdir():
        shutil.copy(archive, researcher.wheels)
    del researcher.env["PIP_NO_INDEX"], researcher.env["PIP_FIND_LINKS"]
    researcher.env["PIP_INDEX_URL"] = "http://127.0.0.1:1/"
    add_wheel(researcher.wheels, "tensorflow", "2.4.4", "raise ImportError('no such symbol')")
    code, text = refusal(researcher, "--offline", "--mirror", researcher.wheels, exit=1)
    assert code == "import_failed" and "no such symbol" in text


def test_what_cannot_work_is_refused_before_any_download(researcher):
    edit_framework(researcher, install="pip install x && touch owned")
    assert refusal(researcher, exit=2)[0] == "bad_lock"
    assert refusal(researcher, "cuda==11.0", exit=2)[0] == "usage"

    edit_framework(researcher, install="pip install tensorflow==2.4.4", python="3.5")
    researcher.env["PATH"] = str(researcher.home / "bin")
    researcher.wrapper = []
    code, text = refusal(researcher, exit=1)
    assert code == "no_python" and "needs Python 3.5" in text and "micromamba" in text

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", researcher.prefix], check=True)
    code, text = refusal(researcher, exit=2)
    assert code == "bad_python" and f"is {PYTHON}" in text

    edit_framework(researcher, python=PYTHON)
    info = researcher.prefix / f"lib/python{PYTHON}/site-packages/tensorflow_gpu-1.15.5.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: tensorflow-gpu\nVersion: 1.15.5\n")
    code, text = refusal(researcher, exit=1)
    assert code == "other_build_installed" and "uninstall tensorflow-gpu" in text
    assert not researcher.cache.exists() and not (researcher.home / "owned").exists()


def test_every_install_command_of_the_matrix_is_understood(researcher):
    commands = {
        "".join(c for c in build["install"] if not c.isdigit()): build["install"]
        for file in (REPOSITORY / "compat").glob("*.json")
        for build in json.loads(file.read_text()).get("builds", [])
        if "install" in build
    }
    for command in commands.values():
        edit_framework(researcher, install=command.replace("{version}", "1.0"))
        actions = researcher.apply("--install-framework", "--dry-run")["actions"]
        calls = [action["subject"] for action in actions if action["action"] == "run"]
        assert len(calls) == command.count("pip install") and "\\" not in "".join(calls)


def test_the_plan_names_the_pins(user):
    assert user.json("plan", "tensorflow==2.10")["pins"] == ["numpy<2"]
    assert "tensorflow==2.10.1 'numpy<2'" in user.run("plan", "tensorflow==2.10").stdout
    assert user.json("plan", "tensorflow==2.18")["pins"] == []
