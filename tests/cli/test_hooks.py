"""Hooks in the real shells, and the lines around them. tests/real has virtualenv and uv."""

import subprocess
from random import Random

import pytest
from support.shells import SHELLS, export, source, steps
from support.user import REPOSITORY
from support.venvs import QUIET, check_switching, make_venv, venv_states

TF = "tensorflow==2.4"
MARK = "  # gpuenv apply --hook"
SCRIPTS = ["bin/activate", "bin/activate.fish", "bin/activate.csh"]
each_shell = pytest.mark.parametrize("shell", SHELLS)


def hook(site, name, *request):
    site.prefix = site.home / name
    make_venv(site.prefix)
    site.apply(*request, "--hook")


def make_conda(folder):
    (folder / "conda-meta").mkdir(parents=True)
    (folder / "conda-meta/history").touch()


def first_release(site, name):
    """The hooked files of that release's venv or conda environment, by their paths in it."""
    archive = REPOSITORY / "tests/fixtures/schema-1/home.tar.xz"
    subprocess.run(["tar", "-xf", archive, "-C", site.home], check=True)
    folder = site.home / "fixture" / name
    files = [*folder.glob("bin/activate*"), *folder.glob("etc/conda/*/*")]
    return {str(file.relative_to(folder)): file.read_text() for file in files}


@each_shell
def test_another_venv_undoes_the_libraries(site, shell):
    hook(site, "hooked", TF, "--set", "A=1")
    make_venv(site.home / "plain")
    check_switching(shell, site.home, "hooked", "plain")
    hook(site, "second", "tensorflow==2.3")
    check_switching(shell, site.home, "hooked", "second")


@each_shell
def test_the_hook_leaves_no_watcher_behind(site, shell):
    hook(site, "hooked", TF)
    make_venv(site.home / "plain")
    site.run("apply", "tensorflow==2.3", "--prefix", "libraries")
    for leave in ("deactivate", "plain/bin"):
        names = ["hooked/bin", leave, "libraries", "plain/bin", "deactivate"]
        assert venv_states(shell, site.home, names)[-1]["GPUENV_PREFIX"].endswith("/libraries")


@each_shell
def test_a_prefix_of_the_parent_shell_is_undone_before_the_venv_notes_the_path(site, shell):
    hook(site, "hooked", TF)
    site.run("apply", "tensorflow==2.3", "--prefix", "parent")
    output = site.run("run", "--prefix", "parent", "--", "env").stdout
    start = dict(line.split("=", 1) for line in output.splitlines()) | QUIET
    first = "set prompt = '>'" if shell == "tcsh" else ""
    after = steps(shell, site.home, [source(shell, "hooked/bin"), "deactivate"], start, first)[2]
    assert after.env["PATH"] == "/usr/bin:/bin" and "CUDA_HOME" not in after.env


def test_a_child_shell_leaves_the_libraries_once_it_has_sourced_the_venv(site):
    hook(site, "hooked", TF)
    make_venv(site.home / "plain")
    parent = venv_states("bash", site.home, ["hooked/bin"])[1]
    lines = [source("bash", "hooked/bin"), source("bash", "plain/bin")]
    child = steps("bash", site.home, lines, parent)[-1].env
    assert not {"GPUENV_PREFIX", "LD_LIBRARY_PATH", "CUDA_HOME"} & child.keys()


def test_hooking_again_mends_a_venv_that_was_made_again(site):
    hook(site, "hooked", TF)
    make_venv(site.prefix)
    assert "CUDA_HOME" not in venv_states("bash", site.home, ["hooked/bin"])[1]
    site.apply("--hook")
    assert "CUDA_HOME" in venv_states("bash", site.home, ["hooked/bin"])[1]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_the_hook_of_a_copied_venv_activates_the_copy(site, shell):
    hook(site, "hooked", TF)
    subprocess.run(["cp", "-a", site.prefix, site.home / "copy"], check=True)
    before, active, after = venv_states(shell, site.home, ["copy/bin", "deactivate"])
    assert active["GPUENV_PREFIX"] == active["VIRTUAL_ENV"] == str(site.home / "copy")
    assert after == before


@each_shell
def test_condas_scripts_follow_the_environment_that_is_entered(site, shell):
    make_conda(site.prefix)
    site.apply(TF, "--hook")
    copy = site.home / "copy"
    subprocess.run(["cp", "-a", site.prefix, copy], check=True)
    start, name = source(shell, "").split()[0], {"fish": "fish", "tcsh": "csh"}.get(shell, "sh")
    both = [
        f"{start} copy/etc/conda/{event}.d/gpuenv.{name}" for event in ("activate", "deactivate")
    ]
    lines = [*both, export(shell, "CONDA_PREFIX", copy), *both]
    before, named, left, entered, copied, after = steps(shell, site.home, lines)
    assert named.env["GPUENV_PREFIX"] == str(site.prefix) and left[1:] == before[1:]
    assert copied.env["GPUENV_PREFIX"] == str(copy) and after[1:] == entered[1:]


@pytest.mark.parametrize("kind", ["venv", "conda"])
def test_hooks_of_the_first_release_are_replaced_and_removed(site, kind):
    old = first_release(site, kind)
    (make_venv if kind == "venv" else make_conda)(site.prefix)
    plain = {
        name: (site.home / "fixture/unhooked" / name[4:]).read_text() if kind == "venv" else None
        for name in old
    }

    def texts():
        files = {name: site.prefix / name for name in old}
        return {name: file.read_text() if file.exists() else None for name, file in files.items()}

    def write(files):
        for name, text in files.items():
            if text:
                (site.prefix / name).write_text(text)

    write(plain)
    site.apply(TF, "--hook")
    fresh = texts()
    write(old)
    site.apply("--hook")
    assert texts() == fresh
    write(old)
    site.json("remove", "--prefix", site.prefix)
    assert texts() == plain


def edit(random, lines):
    """Edits a hook line, or adds a line beside one. The lines are pairs of an owner and a text."""
    hooks = [i for i, (owner, _) in enumerate(lines) if owner == "gpuenv"]
    if not hooks:
        return
    at, mine = random.choice(hooks), f"mine{random.getrandbits(32)}"
    text = lines[at][1]
    middle = random.randrange(text.index("'") if "'" in text else len(text))
    edited = [
        f"# {text}",
        f"{mine}; {text}",
        f"{text} {mine}",
        text[:middle] + mine + text[middle:],
    ]
    edited.append(text.replace(MARK, f"; {mine}{MARK}"))
    if random.random() < 0.5:
        lines[at] = ("user", random.choice(edited))
    else:
        lines.insert(at + random.randrange(2), ("user", random.choice([mine, mine + MARK, ""])))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["venv", "conda"])
def test_no_line_of_the_users_is_lost(site, kind, seed):
    random, old = Random(seed), first_release(site, kind)
    (make_venv if kind == "venv" else make_conda)(site.prefix)
    site.apply(TF, "--hook")
    expected = {}
    for name, text in old.items():
        text = text if seed % 2 else (site.prefix / name).read_text()
        lines = [("gpuenv" if x.endswith(MARK) else "user", x) for x in text.split("\n")]
        for _ in range(3):
            edit(random, lines)
        (site.prefix / name).write_text("\n".join(text for _, text in lines))
        expected[name] = [text for owner, text in lines if owner == "user"]
    site.apply("--hook")
    site.json("remove", "--prefix", site.prefix)
    for name, lines in expected.items():
        found = (site.prefix / name).read_text().split("\n")
        if any("$gpuenv_hook" in line for line in lines):  # They keep the line that sets it.
            found = [x for x in found if x in lines or not x.startswith("set gpuenv_hook")]
        assert found == lines


def test_what_follows_the_hook_still_follows_it(site):
    old = first_release(site, "venv")["bin/activate"]
    hook(site, "hooked", TF)
    (site.prefix / "bin/activate").write_text(old + 'export MINE="$CUDA_HOME"\n')
    site.apply("--hook")
    active = venv_states("bash", site.home, ["hooked/bin"])[1]
    assert active["MINE"] == active["CUDA_HOME"]


@pytest.mark.parametrize("end", [b"", b"\n\n", b"\n# caf\xe9\r\n", b"\n# no line break"])
def test_unhooking_gives_back_the_bytes(site, end):
    make_venv(site.prefix)
    files = [site.prefix / name for name in SCRIPTS]
    before = [file.read_bytes().rstrip() + end for file in files]
    for file, text in zip(files, before):
        file.write_bytes(text)
    site.apply(TF, "--hook")
    assert "CUDA_HOME" in venv_states("dash", site.home, ["envs/tf/bin"])[1]
    site.json("remove", "--prefix", site.prefix)
    assert [file.read_bytes() for file in files] == before
