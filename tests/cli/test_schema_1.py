"""What the first release wrote opens whole. tests/fixtures/schema-1 says how it was made."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support.user import REPOSITORY

FIXTURES = REPOSITORY / "tests/fixtures/schema-1"
LOCK = FIXTURES / "tf-2.4.lock"
HOME = "/srv/fixture"
VENV = f"{HOME}/venv"
SETTING = "it's $HOME"
MODULEFILES = ["modules/tf/2.4-tcl", "modules/tf/2.4.lua"]
KERNEL = ".local/share/jupyter/kernels/tf/kernel.json"


@pytest.fixture
def moved(user):
    """A user whose home is the saved one, at another path. There is no mirror."""
    subprocess.run(["tar", "-xpf", FIXTURES / "home.tar.xz", "-C", user.home], check=True)
    user.saved = user.home / "fixture"
    user.env.update(HOME=str(user.saved), GPUENV_MIRROR=str(user.root))
    return user


@pytest.fixture
def old(moved):
    """The same, with every command in a namespace where that home is at its first path."""
    if subprocess.run(["unshare", "-Urm", "true"], capture_output=True).returncode != 0:
        pytest.skip("this system allows no private mounts")
    script = f'mount --bind "$0" /srv && cd {HOME} && exec "$@"'
    moved.wrapper = ["unshare", "-Urm", "sh", "-c", script, str(moved.home), *moved.wrapper]
    moved.env["HOME"] = HOME
    return moved


def contents(folder):
    """The bytes of each file and the target of each link."""
    return {
        str(path.relative_to(folder)): os.readlink(path) if path.is_symlink() else path.read_bytes()
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


def lost(before, folder):
    now = contents(folder)
    return sorted(name for name in before if now.get(name) != before[name])


def libraries(prefix):
    return {name: data for name, data in contents(prefix / "gpu/lib").items() if ".so" in name}


def holds(whole, part):
    """Whether JSON has all of other JSON, and perhaps more keys."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def saved_lock(file):
    return {k: v for k, v in json.loads(file.read_text()).items() if k not in ("schema", "kind")}


def shell(user, script):
    command = [*user.wrapper, "bash", "--norc", "-ec", script]
    return subprocess.check_output(command, env=user.env, text=True)


def test_a_host_file_gives_its_driver_gpu_and_libraries(user):
    words = ["plan", "tensorflow==2.4", "--no-lock", "--host", FIXTURES / "host.json"]
    text = user.run(*words).stdout
    assert "node1: driver 535.54.03, Tesla V100 (sm_70), glibc 2.36" in text
    assert "only libcudart.so.10.1" in text


def test_a_clusters_host_file_gives_every_node(user):
    words = ["plan", "tensorflow==2.4", "--no-lock", "--host", FIXTURES / "hosts.json"]
    _, text = user.error(*words, exit=3)
    assert "old has 418.87.00" in text and "1 of the 3 hosts" in text
    result = user.run(*words, "--skip-host", "old")
    assert "gpu01 (and 1 more)" in result.stdout and "not probed: dead" in result.stderr


@pytest.mark.parametrize("prefix", ["venv", "conda"])
def test_reading_a_prefix_finds_all_and_changes_nothing(old, prefix):
    before = contents(old.saved)
    for flags in ([], ["--deep"]):
        report = old.json("status", "-p", prefix, *flags)
        assert report["drift"] == []
        assert holds(report, saved_lock(old.saved / prefix / "gpuenv.lock"))
    checks = old.json("selftest", "-p", prefix, "--no-gpu")["checks"]
    passed = {check["name"] for check in checks if check["status"] == "passed"}
    assert passed >= set(report["sonames"]) and "libcudnn.so.8" in passed
    assert old.run("run", "-p", prefix, "--", "ptxas", "--version").stdout == "V11.8.89\n"
    assert lost(before, old.saved) == []


def test_generations_the_setting_modulefiles_and_the_kernel_are_known(old):
    report = old.json("status", "-p", VENV)
    assert [(g["number"], g["current"]) for g in report["generations"]] == [(1, False), (2, True)]
    assert report["used_by"] == [f"{HOME}/{name}" for name in (KERNEL, *MODULEFILES)]
    shown = old.run("run", "-p", VENV, "--", "printenv", "NOTE", "VIRTUAL_ENV").stdout
    assert shown == f"{SETTING}\n{VENV}\n"


def test_the_lock_installs_from_the_store_alone(old):
    before = contents(old.saved)
    assert old.json("apply", "--lock", LOCK, "-p", "new", "--offline")["downloaded"] == []
    assert holds(old.json("status", "-p", "new", "--deep"), saved_lock(LOCK))
    assert libraries(old.saved / "new").items() >= libraries(old.saved / "venv").items()
    assert len(libraries(old.saved / "venv")) > 30 and lost(before, old.saved) == []


@pytest.mark.parametrize("prefix", ["venv", "conda"])
def test_applying_a_prefixs_own_lock_changes_nothing(old, prefix):
    before = contents(old.saved)
    report = old.json("apply", "-p", prefix, "--offline")
    assert not report["changed"] and lost(before, old.saved) == []


def test_a_new_generation_keeps_the_setting_the_hook_and_the_modulefiles(old):
    generations = old.saved / "venv/.gpuenv/generations"
    before = contents(generations)
    assert old.json("apply", "-p", VENV, "--set", "MORE=1", "--offline")["generation"] == 3
    assert lost(before, generations) == []
    assert all("generations/3" in (old.saved / name).read_text() for name in MODULEFILES)
    assert len(old.json("status", "-p", VENV, "--deep")["used_by"]) == 3
    shown = shell(old, ". venv/bin/activate; printenv NOTE MORE CUDA_HOME")
    assert shown == f"{SETTING}\n1\n{VENV}/.gpuenv/generations/3\n"


def test_a_new_activation_undoes_an_old_one(old):
    old.json("apply", "--lock", LOCK, "-p", "new", "--offline")
    lines = [":", ". venv/activate; . new/activate; gpuenv_deactivate"]
    before, after = (shell(old, f"{line}; env | grep -v ^_= | sort") for line in lines)
    assert after == before and f"HOME={HOME}" in before


def test_rollback_and_back(old):
    generations = old.saved / "venv/.gpuenv/generations"
    before = contents(generations)
    for flags, number, release in (([], 1, "2.3.4"), (["--to", "2"], 2, "2.4.4")):
        assert old.json("rollback", "-p", VENV, *flags)["generation"] == number
        assert old.json("status", "-p", VENV, "--deep")["frameworks"][0]["version"] == release
        assert all(f"generations/{number}" in (old.saved / n).read_text() for n in MODULEFILES)
    assert lost(before, generations) == []


def test_gc_frees_only_what_the_old_generation_used(old):
    before = contents(old.saved)
    assert old.json("gc")["removed"] == [] and lost(before, old.saved) == []
    assert old.json("gc", "--old-generations", "-p", VENV)["kept"] == []
    assert os.listdir(old.saved / "venv/.gpuenv/generations") == ["2"]
    stored = {path.name for path in old.saved.glob(".cache/**/libcudnn.so*")}
    assert stored == {"libcudnn.so.8.0.5"}
    old.json("status", "-p", VENV, "--deep")
    assert old.json("apply", "--lock", LOCK, "-p", "new", "--offline")["downloaded"] == []


def test_remove_takes_all_that_was_gpuenvs_and_nothing_else(old):
    before = contents(old.saved)
    for prefix in ("venv", "conda"):
        assert old.json("remove", "-p", prefix)["kept"] == []
    old.json("gc")
    assert not list(old.saved.rglob("lib*.so*"))
    hooked = {f"venv/bin/{Path(n).name}": before[n] for n in before if n.startswith("unhooked/")}
    theirs = ("unhooked/", "venv/bin/", "venv/lib64", "venv/pyvenv.cfg", "conda/conda-meta/")
    expected = {name: data for name, data in before.items() if name.startswith(theirs)} | hooked
    assert {k: v for k, v in contents(old.saved).items() if not k.startswith(".cache/")} == expected


def test_at_another_path_it_is_mended_offline(moved):
    prefix = moved.saved / "venv"
    before = libraries(prefix)
    assert moved.json("apply", "-p", prefix, "--offline")["downloaded"] == []
    assert holds(moved.json("status", "-p", prefix, "--deep"), saved_lock(LOCK))
    assert moved.run("run", "-p", prefix, "--", "printenv", "NOTE").stdout == SETTING + "\n"
    assert libraries(prefix).items() >= before.items()
