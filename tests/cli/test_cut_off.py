"""The steps that follow a switch: `status` sees one that was cut off, and the next command does it."""

import itertools
import json
import subprocess
import sys

import pytest
from support.faults import killed_at

OLD, NEW = "tensorflow==2.3", "tensorflow==2.4"


def leftovers(site):
    return [
        path for glob in ("*~", "pending-*", "staging-*") for path in site.prefix.parent.rglob(glob)
    ]


def status(site):
    result = subprocess.run(
        site.command("status", "-p", site.prefix, "--json"), env=site.env, capture_output=True
    )
    report = json.loads(result.stdout)
    assert result.returncode == bool(report["drift"])
    return report


NEXT = {
    "apply": ["apply", "--no-selftest"],
    "gc": ["gc", "--old-generations"],
    "rollback": ["rollback", "--to", "1"],
}


@pytest.mark.parametrize("then", ["apply", "gc"])
def test_a_killed_rollback_is_seen_and_mended(site, then):
    module = site.prefix.parent / "m.lua"
    site.apply(OLD, "--no-selftest", "--modulefile", module)
    seen = 0
    for step in itertools.count(1):
        site.apply("--no-selftest", "--set", f"STEP={step}")
        if not killed_at(site, step, "rollback", "-p", site.prefix):
            break
        report = status(site)
        names_it = f"generations/{report['generation']}/" in module.read_text()
        assert report["drift"] == ([] if names_it else [{"path": str(module), "kind": "stale"}])
        seen += not names_it
        site.run(*NEXT[then], "-p", site.prefix)
        assert f"generations/{report['generation']}/" in module.read_text()
        assert status(site)["drift"] == [] and leftovers(site) == []
    assert seen > 0


def test_gc_spares_a_generation_that_a_modulefile_cannot_leave(site):
    site.apply(OLD, "--no-selftest", "--modulefile", "modules/m.lua")
    (site.home / "modules").chmod(0o555)
    assert site.apply(NEW, "--no-selftest")["warnings"][-1]["code"] == "stale_modulefile"
    assert [item["kind"] for item in status(site)["drift"]] == ["stale"]
    first = site.prefix / ".gpuenv/generations/1"
    assert site.json(*NEXT["gc"], "-p", site.prefix)["kept"] == [str(first)]
    assert (first / "lib/libcudnn.so.7").exists()


@pytest.mark.parametrize("then", NEXT)
@pytest.mark.parametrize("more", [[], ["--set", "A=1"]])
def test_the_steps_of_a_killed_apply_are_seen_and_finished(site, then, more):
    folder = site.prefix.parent
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", site.prefix], check=True)
    site.env["JUPYTER_DATA_DIR"] = str(folder)
    steps = ["--hook", "--jupyter-kernel", "k", "--modulefile", folder / "m.lua"]

    def done():
        return {
            "modulefile": (folder / "m.lua").exists(),
            "hook": all(
                "gpuenv" in (site.prefix / f"bin/activate{end}").read_text()
                for end in ("", ".fish", ".csh")
            ),
            "kernel": (folder / "kernels/k/kernel.json").exists(),
        }

    cut_off = 0
    for step in itertools.count(1):
        site.apply("ptxas==11.8", "--no-selftest")
        if not killed_at(site, step, "apply", "--no-selftest", *steps, *more, "-p", site.prefix):
            break
        report = status(site)
        pending = {item["step"] for item in report["pending"]}
        begun = bool(pending) or report["generation"] == 2 or any(done().values())
        assert not begun or pending >= {name for name, is_done in done().items() if not is_done}
        assert bool(pending) == bool(report["drift"])
        cut_off += bool(pending)
        site.run(*NEXT[then], "-p", site.prefix)
        assert set(done().values()) == {begun}
        assert status(site)["drift"] == [] and leftovers(site) == []
        site.run("remove", "-p", site.prefix)
    assert cut_off >= 6 and all(done().values())


def cut_off_modulefile(site):
    site.apply(NEW, "--no-selftest")
    assert killed_at(
        site, 2, "apply", "--no-selftest", "--modulefile", "modules/m", "-p", site.prefix
    )
    assert status(site)["pending"] == [{"step": "modulefile", "path": str(site.home / "modules/m")}]


def test_a_step_that_can_no_longer_be_done_is_given_up_aloud(site):
    cut_off_modulefile(site)
    (site.home / "modules").mkdir()
    (site.home / "modules/m").write_text("mine")
    assert [w["code"] for w in site.apply("--no-selftest")["warnings"]] == ["step_dropped"]
    assert status(site)["drift"] == [] and (site.home / "modules/m").read_text() == "mine"


def test_a_dry_run_shows_the_step_and_leaves_it(site):
    cut_off_modulefile(site)
    write = {"action": "write", "subject": str(site.home / "modules/m")}
    assert site.apply("--dry-run")["actions"] == [write] and status(site)["pending"]


def test_a_damaged_record_is_seen_and_blocks_nothing(site):
    cut_off_modulefile(site)
    record = site.prefix / ".gpuenv/pending-1.json"
    record.write_text("{ mine")
    assert status(site)["drift"] == [{"path": str(record), "kind": "changed"}]
    assert site.apply("--no-selftest")["kept"] == [f"{record}.~1~"]
    assert status(site)["drift"] == []
