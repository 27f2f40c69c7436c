"""Activation in the real shells. Each script prints its environment at several points."""

import json
import signal
import subprocess
import sys

import pytest
from support.shells import AWKWARD, SHELLS, source, states, through_run
from support.user import User

STARTS = {
    "unset": {},
    "empty": {"LD_LIBRARY_PATH": "", "XLA_FLAGS": "", "CUDA_HOME": "", "CUDA_PATH": ""},
    "set": {
        "LD_LIBRARY_PATH": "/a b:/it's/$x*",
        "XLA_FLAGS": " --a='b  c'",
        "CUDA_HOME": '/c "d" `e`!',
    },
    "flag file": {"XLA_FLAGS": "/flags.txt", "LD_LIBRARY_PATH": "-n"},
}


@pytest.fixture(scope="module")
def prefixes(tmp_path_factory, world, standin_driver):
    user = User(tmp_path_factory.mktemp("shells"), standin_driver)
    user.data = world.data
    made = {"A": user.home / AWKWARD, "B": user.home / "plain"}
    for prefix, version in zip(made.values(), ("2.4", "2.3")):
        user.run("apply", f"tensorflow=={version}", "--mirror", world.mirror, "--prefix", prefix)
    lock = json.loads((made["B"] / "gpuenv.lock").read_text())
    lock["versions"]["cuda-compat"] = "595.45.04"
    (user.home / "gpuenv.lock").write_text(json.dumps(lock))
    user.run("apply", "--prefix", "compat")
    return made | {"C": user.home / "compat"}


@pytest.fixture(params=SHELLS)
def shell(request, prefixes, tmp_path):
    """Runs lines in one shell, and returns the environment before them and after each."""
    for name, prefix in prefixes.items():
        (tmp_path / name).symlink_to(prefix)

    def run(*steps, start=None):
        lines = {name: source(request.param, name) for name in prefixes}
        lines["off"] = "gpuenv_deactivate"
        setter = {"fish": "set -gx PATH /mine $PATH", "tcsh": 'setenv PATH "/mine:$PATH"'}
        lines["edit"] = setter.get(request.param, 'PATH="/mine:$PATH"')
        return states(SHELLS[request.param][0], tmp_path, [lines[step] for step in steps], start)

    return run


def test_the_edits(shell, prefixes):
    _, on = shell("B", start={"XLA_FLAGS": "--x", "LD_LIBRARY_PATH": ""})
    generation = prefixes["B"] / ".gpuenv/generations/1"
    assert on["GPUENV_PREFIX"] == str(prefixes["B"])
    assert on["CUDA_HOME"] == on["CUDA_PATH"] == str(generation)
    assert on["PATH"] == f"{generation}/bin:/usr/bin:/bin"
    assert on["LD_LIBRARY_PATH"] == f"{generation}/lib"
    assert on["XLA_FLAGS"] == f"--x --xla_gpu_cuda_data_dir={generation}"


@pytest.mark.parametrize("start", STARTS)
def test_twice_is_once_and_deactivation_is_exact(shell, prefixes, start):
    before, once, twice, after = shell("A", "A", "off", start=STARTS[start])
    assert once["GPUENV_PREFIX"] == str(prefixes["A"])
    assert once == twice == through_run(prefixes["A"], before)
    assert after == before


@pytest.mark.parametrize("start", STARTS)
def test_switching_leaves_nothing_of_the_first(shell, prefixes, start):
    before, first, second, after = shell("A", "B", "off", start=STARTS[start])
    assert second == through_run(prefixes["B"], before) == through_run(prefixes["B"], first)
    assert after == before


def test_deactivation_keeps_the_users_later_edits(shell):
    before, *_, after = shell("A", "edit", "off")
    assert after == before | {"PATH": "/mine:/usr/bin:/bin"}


def test_a_child_shell_can_switch_from_its_parents_prefix(shell, prefixes):
    parent = through_run(prefixes["A"], {"PATH": "/usr/bin:/bin", "CUDA_HOME": "/mine"})
    _, switched, after = shell("B", "off", start=parent)
    assert "it's" not in json.dumps(switched)
    assert after["CUDA_HOME"] == "/mine" and after["PATH"] == "/usr/bin:/bin"
    assert not [name for name in after if "GPUENV" in name or name == "LD_LIBRARY_PATH"]


@pytest.mark.parametrize(
    ("driver", "used"), [("535.54.03", True), ("595.45.04", False), (None, True)]
)
def test_cuda_compat_is_left_out_over_a_newer_driver(shell, prefixes, tmp_path, driver, used):
    if driver:
        (tmp_path / "sys/module/nvidia").mkdir(parents=True)
        (tmp_path / "sys/module/nvidia/version").write_text(f"{driver}\n")
    before, on, after = shell("C", "off", start={"GPUENV_PROBE_ROOT": str(tmp_path)})
    assert on["LD_LIBRARY_PATH"].endswith("/compat") == used
    assert on == through_run(prefixes["C"], before) and after == before


def test_an_active_environment_keeps_its_generation(site):
    site.apply("tensorflow==2.3")
    active = through_run(site.prefix, site.env)
    site.apply("tensorflow==2.4")
    subprocess.run(
        [sys.executable, "-c", "import ctypes; ctypes.CDLL('libcudnn.so.7')"],
        env=active,
        check=True,
    )


def test_run_passes_arguments_status_and_signals_through(site):
    site.apply("tensorflow==2.4")
    run = ["run", "--prefix", site.prefix]
    words = ["", "[a,b]", "--prefix", "--", "$x y", "--help"]
    assert site.run(*run, "--", "printf", "%s|", *words).stdout == "|".join(words) + "|"
    assert site.run(*run, "printf", "%s|", "--json", "-p").stdout == "--json|-p|"
    site.run(*run, "--", "sh", "-c", "exit 42", exit=42)
    site.run(*run, "--", "sh", "-c", "kill -TERM $$", exit=-signal.SIGTERM)
    assert "no-such-program" in site.run(*run, "--", "no-such-program", exit=127).stderr
    assert "gpuenv apply" in site.run("run", "--prefix", "empty", "--", "true", exit=2).stderr
