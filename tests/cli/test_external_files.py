"""Modulefiles and kernels as files; tests/real has the programs that read them."""

import sys

import pytest
from support.user import snapshot

TF = "tensorflow==2.4"


def test_a_modulefile_follows_the_prefix_and_goes_with_it(site):
    module = site.home / "modules/tf/current"
    site.apply("tensorflow==2.3", "--modulefile", module)
    assert module.read_text().startswith("#%Module") and "generations/1" in module.read_text()
    assert site.apply(TF)["written"] == [str(module)] and "generations/2" in module.read_text()
    assert site.apply()["written"] == []
    site.json("rollback", "--prefix", site.prefix)
    assert "generations/1" in module.read_text()
    assert site.json("status", "--prefix", site.prefix)["used_by"] == [str(module)]
    site.json("remove", "--prefix", site.prefix)
    assert not module.exists() and list(site.prefix.iterdir()) == []


def test_a_file_that_another_took_over_is_left_alone(site):
    site.apply(TF, "--modulefile", "a.lua", "--modulefile", "b.lua")
    assert "taken over" in site.run("apply", TF, "--modulefile", "a.lua", "-p", "other").stderr
    (site.home / "b.lua").write_text("-- mine")
    site.apply("tensorflow==2.3")
    site.json("remove", "--prefix", site.prefix)
    assert "/other/" in (site.home / "a.lua").read_text()
    assert (site.home / "b.lua").read_text() == "-- mine"


def test_a_move_is_warned_of(site):
    site.apply(TF, "--modulefile", "a.lua")
    site.prefix.rename(site.home / "moved")
    assert "give their flags again" in site.run("apply", "-p", "moved").stderr


@pytest.mark.parametrize(
    ("words", "code", "exit"),
    [
        (["--modulefile", "mine.lua"], "name_taken", 1),
        (["--modulefile", "."], "usage", 2),
        (["--modulefile", "mine.lua/x"], "usage", 2),
        (["--jupyter-kernel", "../x"], "usage", 2),
        (["--jupyter-kernel", "tf"], "not_an_environment", 2),
        (["--jupyter-kernel", "Python3"], "name_taken", 1),
    ],
)
def test_refusals_come_before_the_install(site, words, code, exit):
    (site.home / "mine.lua").write_text("-- mine")
    site.env["JUPYTER_DATA_DIR"] = str(site.home / "jupyter")
    (site.home / "jupyter/kernels/python3").mkdir(parents=True)
    (site.home / "jupyter/kernels/python3/kernel.json").write_text("{}")
    assert site.error("apply", TF, *words, "--prefix", site.prefix, exit=exit)[0] == code
    assert not site.prefix.exists()


def test_a_kernel_without_ipykernel_is_warned_of(site):
    venv = [sys.executable, "-m", "venv", "--without-pip", site.prefix]
    site.apply(TF)
    site.run("run", "--prefix", site.prefix, "--", *venv)
    result = site.run("apply", "--jupyter-kernel", "tf", "--prefix", site.prefix)
    assert "-m pip install ipykernel" in result.stderr


def test_a_file_that_is_taken_over_is_set_aside(site):
    site.apply(TF, "--no-selftest", "--modulefile", "a.lua")
    before = (site.home / "a.lua").read_text()
    for flags in (["--dry-run"], ["--no-selftest"]):
        report = site.json("apply", TF, *flags, "--modulefile", "a.lua", "-p", "other")
        assert report["kept"] == [str(site.home / "a.lua.~1~")]
    assert (site.home / "a.lua.~1~").read_text() == before


def test_a_link_to_the_prefixs_own_modulefile_stands_for_it(site):
    site.apply(TF, "--no-selftest", "--modulefile", "a.lua")
    before = (site.home / "a.lua").read_text()
    (site.home / "default").symlink_to("a.lua")
    report = site.apply("--no-selftest", "--modulefile", "default")
    assert report["warnings"] == report["kept"] == []
    assert (site.home / "default").read_text() == before


@pytest.mark.parametrize("installed", [False, True])
def test_a_modulefile_may_not_take_a_name_of_gpuenvs(site, installed):
    (site.home / "link").symlink_to(site.prefix.parent)
    site.prefix.parent.mkdir()
    if installed:
        site.apply("tensorflow==2.3", "--no-selftest")
    before = snapshot(site.prefix)
    for name in ("gpu", "gpu/mod.lua", "activate", "gpuenv.lock/m", ".gpuenv/m"):
        for folder in (site.prefix, site.home / "link/tf"):
            words = ["--modulefile", folder / name, "-p", site.prefix]
            assert site.error("apply", TF, *words, exit=1)[0] == "name_taken"
    assert snapshot(site.prefix) == before
    site.apply(TF, "--no-selftest", "--modulefile", site.prefix / "gpu.lua")
