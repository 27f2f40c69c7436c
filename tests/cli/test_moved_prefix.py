"""A prefix that was moved or copied activates from where it is, in every shell."""

import shutil
import subprocess
import sys

import pytest
from support.shells import AWKWARD, SHELLS, run_in, source, source_file, states, steps

TF = "tensorflow==2.4"
WAYS = {
    "mv": 'mv "$0" "$1"',
    "cp -a": 'cp -a "$0" "$1"',
    "cp -rL": 'cp -a "$0" "$1" && cp --remove-destination "$0"/activate* "$1"',
    "tar": 'mkdir "$1" && tar -C "$0" -c . | (cd "$1" && tar -x)',
}
each_shell = pytest.mark.parametrize("shell", SHELLS)


def carry(site, way, name):
    subprocess.run(["sh", "-c", way, site.prefix, site.home / name], check=True)
    return site.home / name


@pytest.mark.parametrize("way", WAYS)
def test_it_works_from_the_new_place_by_any_path(site, way):
    site.apply(TF, "--set", f"KEPT={site.prefix}/data")
    new = carry(site, WAYS[way], AWKWARD)
    (site.home / "link").symlink_to(new)
    (site.home / "files").mkdir()
    for shell, (_, file) in SHELLS.items():
        (site.home / "files" / file).unlink(missing_ok=True)
        (site.home / "files" / file).symlink_to(new / file)
        folders = [new, f"./{AWKWARD}", "link", "link/gpu", "link/gpu/../1", "files"]
        lines = [source_file(shell, folder) for folder in folders]
        before, *active, after = steps(shell, site.home, [*lines, "gpuenv_deactivate"])
        expected = run_in(new, before.env)
        assert expected["GPUENV_PREFIX"] == str(new) and expected["KEPT"] == f"{site.prefix}/data"
        for line, step in zip(lines, active):
            assert step == (0, "", expected), line
        assert after.env == before.env


@each_shell
def test_a_copied_venv_is_activated_in_a_strict_shell_and_the_original_still_is(site, shell):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", site.prefix], check=True)
    site.apply(TF)
    copy = carry(site, WAYS["cp -a"], "copy")
    lines = [source(shell, "copy"), source(shell, "envs/tf"), "gpuenv_deactivate"]
    before, second, first, after = states(SHELLS[shell][0], site.home, lines)
    assert (second["VIRTUAL_ENV"], first["VIRTUAL_ENV"]) == (str(copy), str(site.prefix))
    assert not [value for value in second.values() if str(site.prefix) in value]
    assert after == before


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish", "tcsh"])
def test_a_copy_of_hard_links_is_told_from_the_original(site, shell):
    site.apply(TF)
    copy = carry(site, 'cp -al "$0" "$1"', "copy")
    assert steps(shell, site.home, [source(shell, "copy")])[1].env["GPUENV_PREFIX"] == str(copy)


@each_shell
def test_a_place_that_cannot_work_is_refused_and_changes_nothing(site, shell):
    site.apply(TF)
    names = ["a:b", "a;b", "a\tb", "$ORIGIN", "${LIB}x"]
    lines = [source_file(shell, carry(site, WAYS["cp -a"], name)) for name in names]
    lines.append(source_file(shell, carry(site, 'cp -a "$0/gpu/" "$1"', "part")))
    lines = [source(shell, "envs/tf"), *lines, "gpuenv_deactivate"]
    before, active, *refused, after = steps(shell, site.home, lines)
    for step, words in zip(refused, ["has moved to"] * len(names) + ["only a part"]):
        assert step.status != 0 and words in step.errors and step.env == active.env
    assert after.env == before.env


@each_shell
def test_a_script_taken_out_of_its_prefix_works_until_that_moves(site, shell):
    site.apply(TF)
    shutil.copy(site.prefix / SHELLS[shell][1], site.home)
    lines = [source(shell, "."), "gpuenv_deactivate", "mv envs/tf moved", source(shell, ".")]
    before, active, _, _, refused = steps(shell, site.home, lines)
    assert active.env == run_in(site.home / "moved", before.env) | {
        name: value for name, value in active.env.items() if str(site.prefix) in value
    }
    assert refused.status != 0 and refused.env == before.env
    site.run(*refused.errors.split("run: gpuenv ")[1].split(), cwd=site.home / "moved")
    assert site.json("status", "--prefix", "moved")["drift"] == []


@each_shell
def test_a_prefix_in_its_place_starts_no_program(site, shell):
    site.apply(TF)
    script = site.prefix / "gpu" / SHELLS[shell][1]
    script.chmod(0o644)
    assert script.read_text().count("/bin/sh") == 1
    script.write_text(script.read_text().replace("/bin/sh", "/bin/false"))
    (site.home / "link").symlink_to(site.prefix)
    lines = [source(shell, folder) for folder in ("envs/tf", "link", "link/gpu")]
    for step in steps(shell, site.home, lines, {"PATH": "/nowhere"})[1:]:
        assert step[:2] == (0, "") and step.env["GPUENV_PREFIX"] == str(site.prefix)
