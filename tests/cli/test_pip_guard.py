"""--install-framework costs no file of the user's, with the real venv and the real pip."""

import os
import signal
import subprocess
import sys
import time

import pytest
from support.keeping import edit_in_place, holders
from support.wheels import PYTHON, add_wheel, as_researcher, edit_framework

INSTALL = ["--install-framework", "--no-selftest", "--lock", "gpuenv.lock"]
THEIRS = [".gitignore", "bin/pip", "bin/activate.fish", "README.md", "docs/a, b.txt", "bin/tool"]


@pytest.fixture
def researcher(site):
    return as_researcher(site)


def make_project(user):
    for name in THEIRS:
        (user.prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (user.prefix / name).write_text("my " + name)
    data = dict.fromkeys(THEIRS, "the wheel's") | {"share/new": "the wheel's"}
    add_wheel(user.wheels, "tensorflow", "2.4.4", data=data)


def assert_project_is_whole(user):
    assert [(user.prefix / name).read_text() for name in THEIRS] == ["my " + n for n in THEIRS]


def test_nothing_of_a_project_changes(researcher):
    make_project(researcher)
    report = researcher.apply(*INSTALL)
    assert_project_is_whole(researcher)
    assert set(report["kept"]) == {str(researcher.prefix / name) for name in THEIRS}
    assert (
        report["python"]["imported"] == ["tensorflow"]
        and (researcher.prefix / "share/new").exists()
    )
    assert sorted(os.listdir(researcher.prefix / ".gpuenv")) == ["generations", "lock"]

    script = '. "$0/bin/activate" && echo "$VIRTUAL_ENV" && python -m pip uninstall -qy tensorflow'
    shown = subprocess.check_output(
        ["sh", "-c", script, researcher.prefix], env=researcher.env, text=True
    )
    assert shown == f"{researcher.prefix}\n" and not (researcher.prefix / "share/new").exists()
    assert "staging" not in (researcher.prefix / "pyvenv.cfg").read_text()
    assert_project_is_whole(researcher)


@pytest.mark.parametrize("name", ["bin/python3", "bin/activate", "pyvenv.cfg"])
def test_a_file_that_a_venv_cannot_do_without_is_refused_first(researcher, name):
    (researcher.prefix / "bin").mkdir(parents=True)
    (researcher.prefix / name).write_text("mine")
    words = [*INSTALL, "-p", researcher.prefix]
    assert (
        str(researcher.prefix)
        in researcher.error("apply", *words, exit=2 if name == "pyvenv.cfg" else 1)[1]
    )
    assert (researcher.prefix / name).read_text() == "mine" and not researcher.cache.exists()


def test_an_upgrade_sets_aside_what_was_edited_in_a_package_and_nothing_else(researcher):
    add_wheel(researcher.wheels, "tensorflow", "2.4.3", data={"share/old": "old"})
    edit_framework(researcher, install="pip install tensorflow==2.4.3")
    assert researcher.apply(*INSTALL)["kept"] == []
    assert (researcher.prefix / ".gitignore").read_text() == "*\n"
    module = researcher.prefix / f"lib/python{PYTHON}/site-packages/tensorflow.py"
    edit_in_place(module, b"# my patch")
    edit_framework(researcher, install="pip install tensorflow==2.4.4")
    [kept] = researcher.apply(*INSTALL)["set_aside"]
    assert kept["path"] == str(module) and "ctypes" in module.read_text()
    researcher.run("remove", "-p", researcher.prefix)
    assert [str(path) for path in holders(researcher.prefix, b"# my patch")] == [kept["kept_as"]]


@pytest.mark.parametrize(
    "number", [pytest.param(signal.SIGINT, marks=pytest.mark.slow), signal.SIGKILL]
)
def test_a_stop_in_the_middle_of_pip_is_seen_and_finished(researcher, serve, number):
    make_project(researcher)
    (researcher.wheels / "protobuf-3.20.3-py3-none-any.whl").rename(researcher.home / "away")
    asked = []

    def hang(request):
        asked.append(request)
        request.rfile.read(1)  # It returns when pip has gone.
        asked.clear()

    server = serve(routes={"/": hang})
    env, researcher.env = researcher.env, researcher.env | {"PIP_FIND_LINKS": server.url + "/"}
    run = researcher.start("apply", *INSTALL, "--hook", "-p", researcher.prefix)
    while not asked:
        assert run.poll() is None, run.communicate()
        time.sleep(0.01)
    run.send_signal(number)
    run.communicate()
    while asked:
        time.sleep(0.01)
    if number == signal.SIGINT:
        assert_project_is_whole(researcher)

    researcher.env = env
    (researcher.home / "away").rename(researcher.wheels / "protobuf-3.20.3-py3-none-any.whl")
    (researcher.prefix / "bin/activate.fish").write_text("function deactivate\nend\n")
    status = ["status", "-p", researcher.prefix]
    assert [item["step"] for item in researcher.json(*status, exit=1)["pending"]] == [
        "python",
        "hook",
    ]
    assert (
        "gpuenv apply does that"
        in researcher.run("gc", "--old-generations", "-p", researcher.prefix).stderr
    )
    assert (researcher.prefix / "bin/pip").read_text() == "my bin/pip"
    assert researcher.apply("--no-selftest")["python"]["imported"] == ["tensorflow"]
    assert researcher.json(*status)["pending"] == []
    assert "gpuenv" in (researcher.prefix / "bin/activate").read_text()


def test_a_failed_pip_is_a_failure_where_sigchld_is_ignored(researcher):
    edit_framework(researcher, install="pip install tensorflow==9")
    subprocess.run([sys.executable, "-m", "venv", researcher.prefix], check=True)
    researcher.wrapper = [*researcher.wrapper, "env", "--ignore-signal=CHLD"]
    report = researcher.apply(*INSTALL, exit=1)
    assert report["error"]["code"] == "python_step_failed"
    assert report["changes"][0]["name"] == "tensorflow"


def test_closed_streams_reach_no_file(site):
    close = ["sh", "-c", 'exec "$@" <&- 2>&-', "sh"]
    site.wrapper = [*site.wrapper, *close]
    assert site.apply("tensorflow==2.4")["selftest"]["result"] == "incomplete"
    assert holders(site.home, b"tensorflow 2.4.4 on CUDA") == []
