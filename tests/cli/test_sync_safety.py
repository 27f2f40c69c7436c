"""A sync that fails or is killed changes nothing, and none loses what a user has added."""

import itertools
import shutil
import subprocess
import sys

import pytest
from support.faults import killed_at
from support.projects import A100, UV, add_gpu_package, versions
from support.user import REPOSITORY, snapshot
from support.wheels import add_wheel

SHOW = ["-B", "-c", "import plain; print(plain.VERSION)"]


@pytest.fixture
def synced(dev):
    add_wheel(dev.wheels, "plain", "2.0", "VERSION = 2")
    dev.write("plain==1.0\n")
    dev.sync()
    return dev


def files_of(folder):
    return {path: state for path, state in snapshot(folder).items() if state is not True}


@pytest.mark.parametrize(
    ("lines", "exit", "code", "said"),
    [
        ("plain==1.0\nplain==2.0", 3, "unresolvable", "plain==2.0"),
        ("plain==3.0", 3, "unresolvable", "mirror"),
        ("plain==2.0 --hash=sha256:" + "0" * 64, 1, "hash_mismatch", "requirements.txt:1"),
        ("plain==2.0\nbroken", 1, "selftest_failed", "no such symbol"),
        ("plain==2.0\nsome words", 2, "bad_version", "requirements.txt:2"),
        ("-e third_party/absent", 2, "bad_requirement", "submodule"),
        ("torch==2.5.1+cpu", 2, "cpu_build", "CPU"),
    ],
)
def test_a_failure_is_clear_and_changes_nothing(synced, lines, exit, code, said):
    add_gpu_package(synced.wheels, "broken", "1.0", 80, code="raise ImportError('no such symbol')")
    synced.write(lines)
    before = files_of(synced.folder)
    error = synced.refusal(*A100, exit=exit)
    assert error[0] == code and said in error[1]
    assert files_of(synced.folder) == before and synced.python(*SHOW) == "1"


def test_locked_takes_no_other_file(synced):
    shutil.rmtree(synced.venv)
    add_wheel(synced.wheels, "plain", "1.0", "VERSION = 'forged'")
    assert synced.refusal("--locked", exit=1)[0] == "hash_mismatch"
    (synced.wheels / "plain-1.0-py3-none-any.whl").unlink()
    assert "plain==1.0" in synced.refusal("--locked", exit=3)[1] and not synced.venv.exists()


@pytest.mark.sweep
def test_a_kill_at_every_step_leaves_one_environment_or_the_other(synced):
    wrapper = synced.user.home / "bin/uv"
    wrapper.unlink()
    wrapper.write_text(f'#!/bin/sh\nunset LD_PRELOAD\nexec "{UV}" "$@"\n')
    wrapper.chmod(0o755)
    seen = set()
    for step in itertools.count(1):
        synced.write("plain==2.0\n")
        if not killed_at(synced.user, step, "sync", synced.folder, "--no-selftest"):
            break
        seen.add(synced.python(*SHOW))
        assert synced.on_prefix("status")["drift"] == []
        synced.write("plain==1.0\n")
        synced.sync("--no-selftest")
        assert synced.python(*SHOW) == "1"
        assert not list(synced.venv.glob(".gpuenv/environments/*/.unfinished"))
    assert seen == {"1", "2"}


def test_rollback_restores_packages_and_those_added_by_hand(synced):
    synced.pip("install", "other")
    assert [p["name"] for p in synced.on_prefix("status")["added_by_hand"]] == ["other"]
    synced.write("plain==2.0\n")
    assert "other 1.0" in synced.sync("--dry-run")["warnings"][-1]["message"]
    assert "other 1.0" in synced.sync()["warnings"][-1]["message"]
    assert synced.python(*SHOW) == "2"
    assert synced.python("-c", "import other", check=False).returncode != 0
    synced.on_prefix("rollback")
    assert synced.python(*SHOW) == "1" and synced.python("-c", "import other") == ""


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        (["uninstall", "-y", "plain"], "missing"),
        (["install", "plain==2.0"], "added"),
        (["install", "--force-reinstall", "plain==1.0"], "changed"),
    ],
)
def test_status_sees_a_removed_or_replaced_package_and_sync_mends_it(synced, words, kind):
    synced.pip(*words)
    drift = synced.on_prefix("status", exit=1)["drift"]
    assert any("plain-" in item["path"] and item["kind"] == kind for item in drift)
    assert synced.sync()["changed"] and synced.python(*SHOW) == "1"
    assert synced.on_prefix("status")["drift"] == []


def test_gc_and_remove_keep_what_the_user_added_or_edited(synced):
    (site,) = synced.venv.glob("lib/*/site-packages")
    (site / "plain.py").unlink()
    (site / "plain.py").write_text("VERSION = 'edited'")
    (site / "mine.py").write_text("mine")
    old = site.resolve()
    synced.write("plain==2.0\n")
    assert synced.sync()["kept"] == [str(old / "plain.py"), str(old / "mine.py")]
    synced.python("-c", "import plain")
    synced.on_prefix("gc", "--old-generations")
    assert synced.python(*SHOW) == "2"
    synced.on_prefix("remove")
    left = sorted(path for path in synced.venv.rglob("*") if not path.is_dir())
    assert left == [old / "mine.py", old / "plain.py"]


def test_a_venv_of_the_users_own_is_left_alone(dev):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", dev.venv], check=True)
    dev.write("plain\n")
    before = snapshot(dev.folder)
    code, text = dev.refusal(exit=1)
    assert code == "name_taken" and "--prefix" in text and snapshot(dev.folder) == before


def test_a_moved_project_is_mended_from_its_lock(synced):
    synced.folder = synced.folder.rename(synced.user.home / "it's $moved")
    synced.venv = synced.folder / ".venv"
    assert "moved" in [item["kind"] for item in synced.on_prefix("status", exit=1)["drift"]]
    assert versions(synced.sync("--locked")) == {"plain": "1.0"} and synced.python(*SHOW) == "1"
    assert synced.pip("install", "other").endswith("other-1.0")


def test_the_saved_lock_of_a_project_opens_whole(dev):
    shutil.copytree(REPOSITORY / "tests/fixtures/lock-2/project", dev.folder, dirs_exist_ok=True)
    saved = dev.lock.read_text()
    report = dev.sync("--lock-only")
    assert not report["changed"] and versions(report) == {"other": "1.0", "search": "1.0"}
    assert report["excluded"][0]["version"] == "2.0" and dev.lock.read_text() == saved
