import os
import pty
import shutil
import signal
import subprocess
import sys
import threading

import pytest
from support.user import snapshot

TF = "tensorflow==2.4"
CUDNN = "cudnn-8.0.5.39-small_0.tar.bz2"


def test_plan_then_apply_gives_a_cuda_home(site):
    site.run("plan", TF, "--driver", "515.43.04")
    said = site.run("apply", "--prefix", site.prefix).stdout
    gpu = site.prefix / "gpu"
    assert sorted(os.listdir(site.prefix)) == [
        ".gpuenv", "activate", "activate.csh", "activate.fish", "gpu", "gpuenv.lock",
    ]  # fmt: skip
    assert os.readlink(gpu) == ".gpuenv/generations/1"
    assert (site.prefix / "gpuenv.lock").read_text() == (site.home / "gpuenv.lock").read_text()
    assert os.readlink(gpu / "lib64/libcusolver.so.10") == "libcusolver.so.10.6.0.245"
    assert (gpu / "lib/libnvrtc-builtins.so").is_file()
    assert (gpu / "extras/CUPTI/lib64/libcupti.so.11.0").is_file()
    assert (gpu / "nvvm/libdevice/libdevice.10.bc").read_bytes().startswith(b"BC")
    assert os.access(gpu / "bin/ptxas", os.X_OK)
    assert (gpu / "licenses/cudnn/LICENSE").read_bytes() == b"terms"
    assert f"{gpu}/licenses" in said


def test_only_what_is_needed_is_placed_and_links_are_relative(site):
    site.apply(TF)
    paths = list((site.prefix / ".gpuenv").rglob("*")) + list(site.cache.rglob("*"))
    paths = [path for path in paths if path.parent.name != "prefixes"]  # gc's list of prefixes
    for unwanted in (
        "stubs",
        "libssl",
        "libnppc",
        "post-link",
        "libcudnn.so.99",
        "staging",
        ".conda",
    ):
        assert not [path for path in paths if unwanted in path.name]
    assert not [path for path in paths if path.is_symlink() and os.readlink(path).startswith("/")]


def test_a_second_apply_changes_nothing_and_needs_no_cache(site):
    assert site.apply(TF)["changed"] is True
    shutil.rmtree(site.cache)
    before = snapshot(site.home)
    site.env["GPUENV_MIRROR"] = "/nowhere"
    for words in ([TF], []):
        report = site.apply(*words)
        assert (report["changed"], report["generation"]) == (False, 1)
        assert report["selftest"]["result"] == "incomplete"
    assert snapshot(site.home) == before


def test_a_second_prefix_comes_from_the_store(site):
    site.apply(TF)
    site.env["GPUENV_MIRROR"] = "/nowhere"
    assert site.json("apply", TF, "--offline", "--prefix", "other")["downloaded"] == []


def test_requirement_then_lock_then_local_lock_then_own_lock(site):
    def cuda(*words):
        site.apply(*words)
        return os.readlink(site.prefix / "gpu/lib/libcudart.so")

    site.run("plan", "tensorflow==2.3")
    site.run("plan", TF, "-o", "named.lock")
    assert cuda("tensorflow==2.3", "--lock", "named.lock") == "libcudart.so.10.1.243"
    assert cuda("--lock", "named.lock") == "libcudart.so.11.0.221"
    assert cuda() == "libcudart.so.10.1.243"
    (site.home / "gpuenv.lock").unlink()
    assert cuda() == "libcudart.so.10.1.243"
    assert sorted(os.listdir(site.prefix / ".gpuenv/generations")) == ["1", "2", "3"]


@pytest.mark.parametrize("damage", ["delete", "edit", "add", "unlink", "move"])
def test_apply_repairs(site, damage):
    site.apply(TF)
    file = (site.prefix / "gpu/lib/libcufft.so.10").resolve()
    content = file.read_bytes()
    if damage == "delete":
        file.unlink()
    elif damage == "edit":  # In place, so that a hard-linked store file is hit too.
        file.chmod(0o644)
        file.write_bytes(bytes(len(content)))
    elif damage == "add":
        (file.parent / "libcudnn.so.7").symlink_to("libcudnn.so.8")
    elif damage == "unlink":
        (site.prefix / "activate").unlink()
    else:
        site.prefix = site.prefix.rename(site.home / "moved")
    assert site.apply()["changed"] is True
    assert (site.prefix / "gpu/lib/libcufft.so.10").read_bytes() == content
    assert not (site.prefix / "gpu/lib/libcudnn.so.7").exists()
    assert f"'{site.prefix}'" in (site.prefix / "activate").read_text()


def test_a_venv_is_not_harmed(site):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", site.prefix], check=True)
    before = snapshot(site.prefix)
    site.apply(TF)
    assert before.items() <= snapshot(site.prefix).items()
    python = [site.prefix / "bin/python", "-c", "import ctypes; ctypes.CDLL('libcudnn.so.8')"]
    site.run("run", "--prefix", site.prefix, "--", *python)


@pytest.mark.parametrize("name", ["activate", "gpu", "gpuenv.lock", ".gpuenv"])
def test_a_name_that_gpuenv_did_not_make_is_not_replaced(site, name):
    site.prefix.mkdir(parents=True)
    (site.prefix / name).write_text("mine")
    assert site.apply(TF, exit=1)["error"]["code"] == "name_taken"
    assert os.listdir(site.prefix) == [name] and (site.prefix / name).read_text() == "mine"


def test_plan_does_not_write_through_a_prefixs_lock(site):
    site.apply(TF)
    before = snapshot(site.prefix)
    site.run("plan", "tensorflow==2.3", cwd=site.prefix, exit=2)
    assert snapshot(site.prefix) == before


def test_a_lock_for_a_newer_driver_installs_with_a_warning(site):
    site.run("plan", TF)
    site.give_gpus("418.87.00", 10010, "Tesla T4:75")
    assert [warning["code"] for warning in site.apply("--no-selftest")["warnings"]] == [
        "driver_too_old"
    ]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_apply_leaves_the_prefix_and_a_rerun_finishes(site, world, serve, number):
    site.apply("tensorflow==2.3")
    before = snapshot(site.prefix)
    asked, released = threading.Event(), threading.Event()
    server = serve(
        folder=world.mirror, routes={f"/{CUDNN}": lambda _: (asked.set(), released.wait(60))}
    )
    run = site.start("apply", TF, "--mirror", server.url, "--prefix", site.prefix)
    assert asked.wait(60)
    run.send_signal(number)
    assert run.wait() == -number
    released.set()
    assert snapshot(site.prefix) == before
    site.apply(TF)
    assert not list(site.cache.glob("store/v1/staging-*/owner"))


def test_a_terminal_gets_bars_and_a_pipe_does_not(site, world, serve):
    body = (world.mirror / CUDNN).read_bytes()

    def slowly(request):
        request.reply(b"", Content_Length=len(body))
        for start in range(0, len(body), len(body) // 3):
            threading.Event().wait(0.15)
            request.wfile.write(body[start : start + len(body) // 3])

    site.env["GPUENV_MIRROR"] = serve(folder=world.mirror, routes={f"/{CUDNN}": slowly}).url
    terminal, other_end = pty.openpty()
    command = site.command("apply", TF, "--prefix", site.prefix)
    subprocess.run(command, env=site.env, stderr=other_end, stdout=subprocess.DEVNULL, check=True)
    shown = os.read(terminal, 1 << 16).decode()
    assert "#" in shown and "B/s" in shown and "left" in shown
    piped = site.run("apply", "tensorflow==2.3", "--prefix", site.prefix)
    assert "stored" in piped.stderr and "\x1b" not in piped.stderr + piped.stdout
    assert site.run("apply", TF, "--quiet", "--prefix", site.prefix).stderr == ""
