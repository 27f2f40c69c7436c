"""What gpuenv did not write, or a user has edited since, is never lost; and changes are listed."""

import json
import os
import pty
import signal
import subprocess

import pytest
from support.keeping import edit_in_place, holders, replace_with
from support.user import snapshot

OLD, NEW = "tensorflow==2.3", "tensorflow==2.4"
MINE = b"# a line of my own\n"


def changes(report, kind):
    return {(c["change"], c["name"]) for c in report["changes"] if c["kind"] == kind}


@pytest.mark.parametrize("name", ["req.txt", "link", "host.json"])
def test_plan_does_not_write_its_lock_over_another_file(site, name):
    (site.home / "req.txt").write_text(NEW + "\n")
    (site.home / "link").symlink_to("req.txt")
    (site.home / "host.json").write_text(site.run("probe", "--json").stdout)
    before = snapshot(site.home)
    code, text = site.error("plan", "-r", "req.txt", "-o", name, exit=2)
    assert code == "name_taken" and name in text and snapshot(site.home) == before


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: "// pinned for the paper\n" + text,
        lambda text: json.dumps(json.loads(text) | {"settings": {"A": "1"}}, indent=2) + "\n",
        lambda text: f"<<<<<<< ours\n{text}=======\n",
        lambda text: "my notes",
    ],
)
def test_plan_backs_up_an_edited_lock_and_no_other(site, edit):
    lock = site.home / "gpuenv.lock"
    site.run("plan", NEW)
    assert site.json("plan", OLD)["kept"] == []
    edited = edit(lock.read_text())
    lock.write_text(edited)
    assert "kept as gpuenv.lock.~1~" in site.run("plan", NEW).stderr
    assert (site.home / "gpuenv.lock.~1~").read_text() == edited
    assert json.loads(lock.read_text())["requirements"] == [NEW]


def test_export_backs_up_a_bill_that_it_could_not_make_again(site):
    site.apply(OLD)
    site.run("export", "-p", site.prefix, "--sbom", "bom.json")
    site.apply(NEW)
    assert site.json("export", "-p", site.prefix, "--sbom", "bom.json")["kept"] == []
    edited = (site.home / "bom.json").read_text().replace("gpuenv", "ours")
    (site.home / "bom.json").write_text(edited)
    site.run("export", "-p", site.prefix, "--sbom", "bom.json")
    assert (site.home / "bom.json.~1~").read_text() == edited


def test_an_old_folder_with_a_name_like_staging_is_the_users(site):
    site.apply(NEW)
    site.run("export", "-p", site.prefix, "--oci", "image")
    folders = [site.home / "image", site.prefix / ".gpuenv", site.cache / "store/v1"]
    for folder in folders:
        (folder / "staging-notes").mkdir()
        (folder / "staging-notes/todo").write_bytes(MINE)
        os.utime(folder / "staging-notes", (1, 1))
    site.apply(OLD)
    site.run("export", "-p", site.prefix, "--oci", "image")
    site.run("gc", "--old-generations", "-p", site.prefix)
    assert len(holders(site.home, MINE)) == 3


def keep_size_and_time(path):
    file = path.resolve()
    before = file.stat()
    file.chmod(0o644)
    with file.open("r+b") as stream:
        stream.write(MINE)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


EDITS = {
    "script": lambda p: edit_in_place(p / "activate", MINE),
    "lock": lambda p: edit_in_place(p / "gpuenv.lock", b"//" + MINE),
    "library in place": lambda p: edit_in_place(p / "gpu/lib/libcufft.so.10", MINE),
    "own build": lambda p: replace_with((p / "gpu/lib/libcufft.so.10").resolve(), MINE),
    "link replaced": lambda p: replace_with(p / "gpu/lib/libcufft.so.10", MINE),
    "added": lambda p: (p / "gpu/bin/tool").write_bytes(MINE),
}
UNSEEN_EDITS = {
    "same size and time": lambda p: keep_size_and_time(p / "gpu/lib/libcufft.so.10"),
    "inventory": lambda p: edit_in_place(p / "gpu/inventory.json", b"//" + MINE),
}


@pytest.mark.parametrize("edit", [*EDITS, *UNSEEN_EDITS])
@pytest.mark.parametrize("command", [["remove"], ["gc", "--old-generations"]])
def test_an_edit_in_a_generation_outlives_it_and_is_named(site, edit, command):
    site.apply(OLD, "--no-selftest")
    (EDITS | UNSEEN_EDITS)[edit](site.prefix)
    report = site.apply(NEW, "--no-selftest")
    assert [MINE in open_bytes(path) for path in report["kept"]] == [True] * (edit in EDITS)
    planned = site.json(*command, "-p", site.prefix, "--dry-run")["kept"]
    result = site.run(*command, "-p", site.prefix)
    site.run("gc")
    assert [str(path) for path in holders(site.prefix, MINE)] == planned[:1]
    assert planned[0] in result.stderr
    left = [path for path in site.home.rglob("*.so.10.1*") if "libcufft" not in path.name]
    assert left == []


def open_bytes(path):
    with open(path, "rb") as stream:
        return stream.read()


def test_what_is_left_of_a_generation_is_no_generation(site):
    site.apply(OLD, "--no-selftest")
    EDITS["script"](site.prefix)
    site.apply(NEW, "--no-selftest")
    site.run("gc", "--old-generations", "-p", site.prefix)
    assert (
        "only files of yours" in site.json("status", "-p", site.prefix)["generations"][0]["holds"]
    )
    assert site.error("rollback", "-p", site.prefix, exit=1)[0] == "no_generation"


def test_a_link_that_the_user_pointed_elsewhere_is_kept(site):
    site.apply(NEW, "--no-selftest")
    link = (site.prefix / "gpu").resolve() / "lib/libcudnn.so.8"
    link.unlink()
    link.symlink_to("/opt/mine/libcudnn.so.8")
    assert site.json("remove", "-p", site.prefix)["kept"] == [str(link)] and link.is_symlink()


def test_a_stable_name_that_became_a_file_is_kept_and_named(site):
    site.apply(NEW, "--no-selftest")
    subprocess.run(["sed", "-i", "$a# mine", site.prefix / "activate"], check=True)
    assert site.json("remove", "-p", site.prefix)["kept"] == [str(site.prefix / "activate")]
    assert (site.prefix / "activate").read_text().endswith("# mine\n")


@pytest.mark.parametrize("command", [["gc"], ["apply", NEW, "--no-selftest", "-p", "other"]])
def test_an_edit_that_only_the_store_has_is_kept(site, command):
    site.apply(NEW, "--no-selftest")
    site.run("remove", "-p", site.prefix)
    library = next(site.cache.rglob("libcufft.so.*"))
    edit_in_place(library, MINE)
    (library.parent / "notes").write_bytes(MINE)
    kept = site.json(*command)["kept"]
    assert sorted(kept) == [str(path) for path in holders(site.cache, MINE)] and len(kept) == 2


@pytest.mark.parametrize("name", ["modules/tf/2.4.lua", "modules/tf/2.4"])
@pytest.mark.parametrize(
    "command", [["apply", OLD], ["rollback"], ["remove"], ["apply", "--modulefile", "{}"]]
)
def test_an_edited_modulefile_is_set_aside(site, name, command):
    module = site.home / name
    site.apply(OLD, "--no-selftest")
    site.apply(NEW, "--no-selftest", "--modulefile", name)
    edit_in_place(module, MINE)
    edited = module.read_bytes()
    assert site.json("status", "-p", site.prefix)["edited"] == [str(module)]
    assert site.apply("--no-selftest")["kept"] == [] and module.read_bytes() == edited

    words = [*(word.format(name) for word in command), "-p", site.prefix]
    planned = site.json(*words, "--dry-run")
    report = site.json(*words)
    assert planned["set_aside"] == report["set_aside"]
    assert report["set_aside"] == [{"path": str(module), "kept_as": f"{module}.~1~"}]
    assert open_bytes(f"{module}.~1~") == edited
    assert not module.exists() if command == ["remove"] else MINE not in module.read_bytes()


def test_an_edited_kernel_is_set_aside(site):
    site.apply(NEW, "--jupyter-kernel", "tf", "--python", "/usr/bin/python3")
    kernel = site.home / ".local/share/jupyter/kernels/tf/kernel.json"
    kernel.write_text(kernel.read_text().replace('"tf"', '"My kernel"'))
    planned = site.apply("--jupyter-kernel", "tf", "--python", "/usr/bin/python3", "--dry-run")
    assert planned["kept"] == [f"{kernel}.~1~"]
    site.run("remove", "-p", site.prefix)
    assert [path.name for path in holders(site.home, b"My kernel")] == ["kernel.json.~1~"]


def test_a_modulefile_behind_a_link_stays_behind_it(site):
    site.apply(OLD, "--no-selftest", "--modulefile", "m.lua")
    (site.home / "m.lua").rename(site.home / "tracked.lua")
    (site.home / "m.lua").symlink_to("tracked.lua")
    site.apply(NEW, "--no-selftest")
    assert (site.home / "m.lua").is_symlink()
    assert "generations/2" in (site.home / "tracked.lua").read_text()


@pytest.mark.parametrize("flags", [["--dry-run"], []])
def test_what_goes_is_listed(site, flags):
    site.apply(NEW, "--set", "A=1", "--set", "B=1", "--modulefile", "m.lua", "--no-selftest")
    words = ["ptxas==11.8", "--set", "A=2", "--unset", "B", "--set", "C=x y", "--no-selftest"]
    report = site.apply(*words, "--dry-run")
    assert changes(report, "framework") == {("removed", "tensorflow")}
    assert changes(report, "component") >= {("removed", "cudnn"), ("removed", "cublas")}
    assert changes(report, "setting") == {("changed", "A"), ("removed", "B"), ("added", "C")}
    assert changes(report, "file") == {("changed", str(site.home / "m.lua"))}
    lines = [
        line.split()
        for line in site.run("apply", *words, *flags, "-p", site.prefix).stdout.splitlines()
    ]
    said = (["would", "remove"], ["would", "change"]) if flags else (["removed"], ["changed"])
    assert [*said[0], "tensorflow", "2.4.4"] in lines and [*said[0], "cudnn", "8.0.5.39"] in lines
    assert [*said[1], "A", "from", "1", "to", "2"] in lines


def test_a_first_install_an_upgrade_a_repair_and_a_rollback_are_listed(site):
    report = site.apply(OLD, "--no-selftest")
    assert {change["change"] for change in report["changes"]} == {"added"}
    site.run("plan", NEW)
    upgrade = {"change": "changed", "kind": "framework", "name": "tensorflow"}
    report = site.apply("--set", "X=2", "--no-selftest")
    assert report["changes"][0] == upgrade | {"from": "2.3.4", "to": "2.4.4"}
    assert site.apply("--no-selftest")["changes"] == []
    report = site.json("rollback", "-p", site.prefix)
    assert report["changes"][0] == upgrade | {"from": "2.4.4", "to": "2.3.4"}
    (site.prefix / "gpu/lib/libcufft.so").unlink()
    report = site.apply(OLD, "--no-selftest")
    assert changes(report, "file") == {("added", str(site.prefix / "gpu/lib/libcufft.so"))}


def on_a_terminal(site, answer, *words):
    """Returns the exit status, and whether it asked."""
    terminal, other_end = pty.openpty()
    command = ["env", "--default-signal=INT", *site.command("apply", *words, "-p", site.prefix)]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), other_end)
    run = subprocess.Popen(command, env=site.env, cwd=site.home, **streams)
    os.close(other_end)
    shown = b""
    try:
        while b"[y/N]" not in shown:
            shown += os.read(terminal, 4096)
        os.write(terminal, answer) if answer else run.send_signal(signal.SIGINT)
        while os.read(terminal, 4096):
            pass
    except OSError:
        pass
    os.close(terminal)
    return run.wait(), b"libraries for tensorflow 2.4.4 out of" in shown


@pytest.mark.parametrize(
    ("answer", "status"), [(b"\n", 1), (b"no\n", 1), (b"\x04", 1), (b"", -signal.SIGINT)]
)
def test_a_terminal_is_asked_before_a_framework_goes(site, answer, status):
    site.apply(NEW, "--no-selftest")
    before = snapshot(site.prefix)
    assert on_a_terminal(site, answer, "ptxas==11.8") == (status, True)
    assert snapshot(site.prefix) == before


@pytest.mark.parametrize(
    ("words", "asked"), [(["ptxas==11.8"], True), (["ptxas==11.8", "--yes"], False), ([OLD], False)]
)
def test_a_yes_or_an_upgrade_goes_on(site, words, asked):
    site.apply(NEW, "--no-selftest")
    assert on_a_terminal(site, b"Y\n", *words, "--no-selftest") == (0, asked)
    assert site.json("status", "-p", site.prefix)["generation"] == 2


@pytest.mark.parametrize("lock", [[], ["--lock", "envs/tf/gpuenv.lock"]])
def test_settings_given_at_once_all_hold(site, lock):
    site.apply(NEW, "--no-selftest", "--set", "GONE=1")
    edits = [["--unset", "GONE"]] + [["--set", f"V{n}=1"] for n in range(7)]
    runs = [site.start("apply", *e, *lock, "--no-selftest", "-p", site.prefix) for e in edits]
    assert [run.communicate()[1] for run in runs if run.wait() != 0] == []
    assert site.json("status", "-p", site.prefix)["settings"] == {f"V{n}": "1" for n in range(7)}
