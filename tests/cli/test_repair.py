"""A prefix that was edited or is partly read-only: the hints work, and nothing is left halfway."""

import subprocess

import pytest
from support.hints import run_hint
from support.keeping import edit_in_place
from support.user import snapshot
from support.venvs import make_venv

OLD, NEW = "tensorflow==2.3", "tensorflow==2.4"


def status(site, exit=0):
    return site.json("status", "-p", site.prefix, exit=exit)


@pytest.mark.parametrize(
    "command",
    [
        ["status"],
        ["apply"],
        ["apply", "--lock", "envs/tf/gpuenv.lock"],
        ["selftest"],
        ["export", "--sbom", "b"],
    ],
)
def test_the_hint_for_a_damaged_lock_mends_it_and_the_settings_are_missed_aloud(site, command):
    site.apply("tensorflow>=2.4,<2.5", "--set", "A=1", "--no-selftest")
    lock = (site.prefix / "gpuenv.lock").resolve()
    edit_in_place(lock, b"# note\n")
    exit = 1 if command[0] in ("status", "export") else 2
    report = run_hint(site, site.json(*command, "-p", site.prefix, exit=exit), "gpuenv")
    [lost] = [w["message"] for w in report["warnings"] if w["code"] == "settings_lost"]
    assert str(lock) in lost and lock.read_text().endswith("# note\n")
    assert status(site)["frameworks"][0]["version"] == "2.4.4"


def test_the_hint_for_an_earlier_generation_with_a_damaged_lock_works(site):
    site.apply(OLD, "--no-selftest")
    edit_in_place(site.prefix / "gpuenv.lock", b"# note\n")
    site.apply(NEW, "--no-selftest")
    run_hint(site, site.json("rollback", "-p", site.prefix, exit=1), "anew")
    assert status(site)["requirements"] == [OLD]


@pytest.mark.parametrize("name", ["activate", "gpuenv.lock"])
def test_a_link_that_became_a_file_is_set_aside_by_the_hinted_repair(site, name):
    site.apply(NEW, "--no-selftest")
    file = site.prefix / name
    subprocess.run(["sed", "-i", "$a# mine", file], check=True)
    expected = [{"path": str(file), "kept_as": f"{file}.~1~"}]
    assert site.apply("--dry-run")["set_aside"] == expected and not file.is_symlink()
    report = run_hint(site, status(site, exit=1), "repair it")
    assert report["set_aside"] == expected and report["kept"] == [f"{file}.~1~"]
    assert file.with_name(name + ".~1~").read_text().endswith("# mine\n")
    assert status(site)["drift"] == []


@pytest.mark.parametrize("folder", ["modules", "envs/tf/bin", "envs/tf/gpu/lib"])
def test_remove_checks_its_permissions_first(site, folder):
    make_venv(site.prefix)
    site.apply(NEW, "--no-selftest", "--hook", "--modulefile", "modules/m.lua")
    (site.home / folder).chmod(0o555)
    before = snapshot(site.home)
    for flags in (["--dry-run"], []):
        code, text = site.error("remove", *flags, "-p", site.prefix, exit=1)
        assert (
            code == "permission_denied" and f"access to {(site.home / folder).resolve()}," in text
        )
    assert snapshot(site.home) == before


def test_status_names_the_permission_that_keeps_a_modulefile_stale(site):
    site.apply(NEW, "--no-selftest", "--modulefile", "modules/m.lua")
    (site.home / "modules").chmod(0o555)
    site.apply("--no-selftest", "--set", "A=1")
    report = status(site, exit=1)
    assert f"no permission to write to {site.home}/modules" in report["error"]["hints"][0]
    (site.home / "modules").chmod(0o755)
    run_hint(site, report, "repair it")
    assert status(site)["drift"] == []
