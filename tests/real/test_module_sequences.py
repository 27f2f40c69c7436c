"""Random sequences of commands under the real module systems, held against `gpuenv run`."""

import json
import subprocess
from random import Random

import pytest
from support.modules import SITE_MODULES, SYSTEMS, Modules, visible
from support.shells import export, run_in, source_file
from support.user import REPOSITORY
from support.venvs import make_venv

STARTS = [
    {},
    {
        "CUDA_HOME": "/c",
        "XLA_FLAGS": "--x",
        "LD_LIBRARY_PATH": "/l",
        "A": "a:b",
        "PYTHONHOME": "/p",
    },
    {"CUDA_HOME": "", "XLA_FLAGS": "", "LD_LIBRARY_PATH": "", "B": "~/b"},
    {"PATH": "/usr/bin:/bin/:/usr/bin", "LD_LIBRARY_PATH": "/l::/m//n:", "XLA_FLAGS": "/flags"},
]
# Each prefix has a second generation, with the other settings.
PREFIXES = {
    "tf/2.3": ("tensorflow==2.3", ["--set=A=1"], ["--unset=A", "--set=B=2"]),
    "tf/2.4": ("tensorflow==2.4", ["--set=B=~/x y"], ["--set=XLA_FLAGS=--mine"]),
    "other/1": ("tensorflow==2.4", ["--set=A=", "--set=C=3"], ["--set=C=4"]),
    "tools/1": ("ptxas==11.8", [], ["--set=A=5"]),
}


@pytest.fixture(params=SYSTEMS)
def modules(request, site, conda_tool):
    return Modules(request.param, site, conda_tool)


def folder_of(name):
    return name.replace("/", " ")


class Session:
    """Chooses commands, and knows after each which generation should be active over what."""

    def __init__(self, modules, seed):
        self.modules, self.random = modules, Random(seed)
        self.generations = dict.fromkeys(PREFIXES, 2)
        self.loaded = self.active = None
        self.by_module = False
        self.variables = {}

    def activate(self, name, by_module):
        self.active, self.by_module = (name, self.generations[name]), by_module

    def load(self, name):
        # Environment Modules does not load a second module of a family, nor the same one again.
        if self.modules.system == "lmod" or not self.loaded:
            self.loaded = name
            self.activate(name, True)
        return f"module load {name}"

    def load_two(self, name):
        if self.modules.system != "lmod":
            return self.load(name)
        first = self.random.choice([x for x in PREFIXES if x[:2] != name[:2]])
        return self.load(name).replace("load", f"load {first}")

    def swap(self, name):
        if not self.loaded:
            return self.load(name)
        old, self.loaded = self.loaded, None
        self.load(name)
        return f"module swap {old} {name}"

    def unload(self, name):
        name = self.loaded or name
        self.purge(name)
        return f"module unload {name}"

    def purge(self, _):
        self.loaded, self.active = None, None if self.by_module else self.active
        return "module purge"

    def rewrite(self, name):
        name = self.loaded or name
        self.generations[name] = 3 - self.generations[name]
        words = ["rollback", "--to", self.generations[name], "-p", f"'{folder_of(name)}'"]
        return " ".join(self.modules.site.command(*words)) + " >/dev/null"

    def source(self, name):
        self.activate(name, False)
        return source_file("bash", folder_of(name))

    def deactivate(self, _):
        if not self.active or self.by_module:
            return "true"
        self.active = None
        return "gpuenv_deactivate"

    def change(self, _):
        if self.active:
            return "true"
        name, value = self.random.choice(["A", "CUDA_HOME"]), f"/{self.random.getrandbits(16)}"
        self.variables = self.variables | {name: value}
        return export("bash", name, value)

    def commands(self, count, scripts):
        actions = [self.load] * 3 + [self.load_two, self.swap, self.swap, self.unload, self.purge]
        actions += [self.rewrite, self.change, self.change]
        actions += [self.source, self.source, self.deactivate] if scripts else []
        for action in [*self.random.choices(actions, k=count), self.purge, self.deactivate]:
            yield action(self.random.choice(list(PREFIXES))), self.active, self.variables


@pytest.mark.parametrize("scripts", [False, True], ids=["modules", "modules and scripts"])
def test_random_sequences_undo_exactly(site, modules, scripts):
    make_venv(site.home / "other 1")
    for name, (request, first, second) in PREFIXES.items():
        modules.install(name, folder_of(name), request, *first)
        modules.install(name, folder_of(name), *second)
    for seed, start in enumerate(STARTS):
        for name in PREFIXES:
            site.run("rollback", "--to", 2, "-p", folder_of(name))
        commands = list(Session(modules, f"{seed} {scripts}").commands(25, scripts))
        before, *found = modules.run(*(line for line, _, _ in commands), start=start)
        for i, ((_, active, variables), step) in enumerate(zip(commands, found)):
            story = "\n".join([json.dumps(start), *(c[0] for c in commands[: i + 1]), step.errors])
            if not active:
                assert step.env == before.env | variables, story
                continue
            site.run("rollback", "--to", active[1], "-p", folder_of(active[0]))
            expected = run_in(site.home / folder_of(active[0]), before.env | variables)
            if step.env.get("PYTHONHOME") == "":  # Lmod's pushenv cannot unset from Tcl.
                expected["PYTHONHOME"] = ""
            assert visible(step.env) == visible(expected), story


class SiteSession:
    """Loads and unloads `ct` and a site's modules in any order, and knows what each step leaves."""

    def __init__(self, seed, scripts):
        self.random, self.scripts = Random(seed), scripts
        self.loaded = []
        # Whose value CUDA_HOME holds, and whose it held before ct's.
        self.owner = self.earlier = None

    def toggle(self, name):
        entering = name not in self.loaded
        (self.loaded.append if entering else self.loaded.remove)(name)
        if name == "cuda":
            self.owner = name if entering else None
        elif name == "ct" and entering:
            self.owner, self.earlier = name, self.owner
        elif name == "ct" and self.owner == name:
            self.owner = self.earlier
        if name == "ct" and self.scripts:
            return source_file("bash", "ct") if entering else "gpuenv_deactivate"
        return f"module {'load' if entering else 'unload'} {name}"

    def choices(self):
        # A setting replaces a list, so a module cannot take out the entry that it had put there.
        hidden = "ct" not in self.loaded and "numpy" in self.loaded
        return [name for name in ["ct", "ct", *SITE_MODULES] if name != "ct" or not hidden]

    def commands(self, count):
        while count > 0 or self.loaded:
            line = self.toggle(self.random.choice(self.choices() if count > 0 else self.loaded))
            count -= 1
            yield line, list(self.loaded), self.owner


@pytest.mark.parametrize("scripts", [False, True], ids=["module", "script"])
def test_random_sequences_beside_a_sites_modules(site, modules, scripts):
    settings = ["--set=THREADS=4", "--set=PYTHONPATH=/site/py"]
    own = run_in(modules.install("ct", "ct", "tensorflow==2.4", *settings), {})
    modules.add(SITE_MODULES)
    values = {None: (None, None), "cuda": ("/opt/cuda-12", "12"), "ct": (own["CUDA_HOME"], "4")}
    lists = {
        "LD_LIBRARY_PATH": {"cuda": "/opt/cuda-12/lib", "ct": own["LD_LIBRARY_PATH"]},
        "PYTHONPATH": {"numpy": "/opt/numpy", "ct": "/site/py"},
    }
    for seed, start in enumerate([{}, {"LD_LIBRARY_PATH": "/l", "XLA_FLAGS": "--x"}]):
        commands = list(SiteSession(f"{seed} {scripts}", scripts).commands(30))
        before, *found = modules.run(*(line for line, _, _ in commands), start=start)
        for i, ((_, loaded, owner), step) in enumerate(zip(commands, found)):
            story = "\n".join([json.dumps(start), *(c[0] for c in commands[: i + 1]), step.errors])
            assert (step.env.get("CUDA_HOME"), step.env.get("THREADS")) == values[owner], story
            for name, entries in lists.items():
                held = [entries[x] for x in reversed(loaded) if x in entries]
                held += [start[name]] if name in start else []
                assert step.env.get(name) == (":".join(held) or None), story
            assert loaded or step.env == before.env, story


def test_a_load_without_a_swap_and_a_purge_leave_nothing(modules):
    modules.install("tf/2.4", "tf", "tensorflow==2.4", "--set=A=1")
    modules.install("torch/2", "torch", "ptxas==11.8")
    before, *_, after = modules.run("module load tf", "module load torch", "module purge")
    assert after.env == before.env


@pytest.mark.parametrize("start", STARTS[:2])
def test_a_module_of_the_first_release_unloads_after_it_is_rewritten(site, modules, start):
    archive = REPOSITORY / "tests/fixtures/schema-1/home.tar.xz"
    subprocess.run(["tar", "-xf", archive, "-C", site.home], check=True)
    modules.install("tf/2.4", "tf", "tensorflow==2.4", "--set=A=1")
    other = modules.install("other/1", "other", "tensorflow==2.3")
    file = modules.file("tf/2.4")
    (site.home / "new").write_bytes(file.read_bytes())
    old = "fixture/modules/tf/2.4" + (".lua" if modules.language == "lua" else "-tcl")
    load_old, rewrite = f"cp {old} {file}; module load tf", f"cp new {file}"
    leave = "module load other" if modules.system == "lmod" else "module swap tf other"
    enter = "module load tf" if modules.system == "lmod" else "module swap other tf"
    lines = [load_old, rewrite, "module unload tf", load_old, rewrite, leave]
    lines += [f"cp {old} {file}; {enter}", leave, "module purge"]
    before, loaded, _, unloaded, _, _, swapped, back, again, after = modules.run(
        *lines, start=start
    )
    assert loaded.env["GPUENV_PREFIX"] == "/srv/fixture/venv" and back.env == loaded.env
    assert visible(swapped.env) == visible(again.env) == visible(run_in(other, before.env))
    assert unloaded.env == after.env == before.env


@pytest.mark.parametrize("start", [STARTS[1], STARTS[3]])
def test_other_modules_keep_their_edits(site, modules, start):
    modules.install("tf/2.4", "tf", "tensorflow==2.4")
    (site.home / "modules/gcc").write_text(
        "#%Module\nprepend-path PATH /gcc\npushenv CUDA_HOME /g\n"
    )
    lines = ["module load gcc", "module load tf", "module unload tf", "module unload gcc"]
    lines += ["module load tf", "module load gcc", "module unload tf", "module purge"]
    _, gcc, _, same, plain, _, _, left, after = modules.run(*lines, start=start)
    assert same.env == gcc.env and left.env["PATH"] == gcc.env["PATH"]
    assert after.env["PATH"] == plain.env["PATH"] and "GPUENV_PREFIX" not in after.env
