"""--install-framework under pip's own settings, and after a pip that failed. The pip is real."""

import shutil
import subprocess
import sys
from pathlib import Path

import pip
import pytest
from support.hints import run_hint
from support.user import slow, snapshot
from support.wheels import PYTHON, add_wheel, as_researcher

INSTALL = ["--install-framework", "--no-selftest", "--lock", "gpuenv.lock"]


@pytest.fixture
def researcher(site):
    """The venv borrows this Python's pip, which saves the seconds that ensurepip takes."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", site.prefix], check=True)
    site.packages = site.prefix / f"lib/python{PYTHON}/site-packages"
    (site.home / "borrowed").mkdir()
    (site.home / "borrowed/pip").symlink_to(Path(pip.__file__).parent)
    (site.packages / "borrowed.pth").write_text(f"{site.home}/borrowed\n")
    return as_researcher(site)


def warnings(report, code):
    return [w["message"] for w in report["warnings"] if w["code"] == code]


def make_other_place(user):
    """A venv, so that it can stand for each kind of place."""
    out = user.home / "out"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", out], check=True)
    (out / "bin/mytool").write_text("mine")
    add_wheel(user.wheels, "protobuf", "3.20.3", data={"bin/mytool": "the wheel's"})
    user.env["PIP_UPGRADE"] = "1"
    return out


ALL = "target prefix root user python"


@pytest.mark.parametrize(
    ("where", "names"),
    [
        ("variables", ALL),
        ("user's file", ALL),
        *(
            pytest.param(where, name, marks=slow)
            for where in ("variables", "prefix's file")
            for name in [*ALL.split(), "no-user"]
        ),
    ],
)
def test_pip_installs_into_the_prefix_whatever_its_settings_say(researcher, where, names):
    out = make_other_place(researcher)
    settings = {name: "yes" if "user" in name else str(out) for name in names.split()}
    if where == "variables":
        rules = ["PIP_" + name.upper().replace("-", "_") for name in settings]
        researcher.env.update(zip(rules, settings.values()))
    else:
        file = (
            researcher.home / ".pip" if where == "user's file" else researcher.prefix
        ) / "pip.conf"
        file.parent.mkdir(exist_ok=True)
        file.write_text("[global]\n" + "".join(f"{k} = {v}\n" for k, v in settings.items()))
        rules = [f"{name} in {file}" for name in settings]
    before = snapshot(out)
    report = researcher.apply(*INSTALL)
    assert snapshot(out) == before and not (researcher.home / ".local").exists()
    assert (researcher.packages / "tensorflow.py").exists()
    assert (researcher.prefix / "bin/mytool").read_text() == "the wheel's"
    said = warnings(report, "pip_setting_overridden")
    assert sorted(text.split(" is overridden")[0] for text in said) == sorted(rules)


def test_a_setting_that_moves_nothing_is_not_remarked_on(researcher):
    (researcher.prefix / "pip.conf").write_text("[install]\nuser = no\n[download]\ntarget = x\n")
    assert warnings(researcher.apply(*INSTALL, "--dry-run"), "pip_setting_overridden") == []


def test_archives_come_from_the_index_in_the_prefixs_own_pip_conf(researcher):
    for name in ("GPUENV_MIRROR", "PIP_NO_INDEX", "PIP_FIND_LINKS"):
        del researcher.env[name]
    (researcher.prefix / "pip.conf").write_text("[global]\nindex-url = http://127.0.0.1:1/own\n")
    [source] = researcher.apply("ptxas==11.8", "--dry-run")["sources"]
    assert source["location"] == "http://127.0.0.1:1/own"


def test_a_package_that_pip_left_halfway_is_seen_and_installed_again(researcher):
    add_wheel(researcher.wheels, "tensorflow", "2.4.4", data={"bin/tool": "the wheel's"})
    tool = researcher.prefix / "bin/tool"
    tool.symlink_to("/no/such/folder/tool")
    unrelated = researcher.packages / "by_hand-1.dist-info/METADATA"
    unrelated.parent.mkdir()
    unrelated.write_text("Name: by-hand\nVersion: 1\n")
    researcher.apply(*INSTALL, "--hook", "--jupyter-kernel", "k", exit=1)
    info = researcher.packages / "tensorflow-2.4.4.dist-info"
    assert (info / "METADATA").exists() and not (info / "INSTALLER").exists()
    status = researcher.json("status", "-p", researcher.prefix, exit=1)
    assert [item["step"] for item in status["pending"]] == ["python", "hook", "kernel"]

    tool.unlink()
    assert run_hint(researcher, status, "repair it")["kept"] == []
    assert tool.read_text() == "the wheel's" and (info / "INSTALLER").exists()
    assert unrelated.read_text() == "Name: by-hand\nVersion: 1\n"
    assert "gpuenv" in (researcher.prefix / "bin/activate").read_text()
    assert len(researcher.json("status", "-p", researcher.prefix)["used_by"]) == 1


def test_a_step_that_fails_again_stays_until_it_is_given_up(researcher):
    shutil.rmtree(researcher.wheels)
    researcher.apply(*INSTALL, "--hook", exit=1)
    again = researcher.apply("--no-selftest", exit=1)
    assert again["error"]["code"] == "python_step_failed"
    status = researcher.json("status", "-p", researcher.prefix, exit=1)
    assert status["error"]["hints"][-1] == again["error"]["hints"][-1]
    assert len(warnings(run_hint(researcher, status, "give up"), "step_dropped")) == 2
    assert researcher.json("status", "-p", researcher.prefix)["pending"] == []
