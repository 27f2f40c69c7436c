"""gpuenv's module `ct` beside a site's own modules, under the real module systems."""

import pytest
from support.modules import SITE_MODULES, SYSTEMS, Modules, visible
from support.shells import run_in, source_file
from support.undo import CASES, SETTINGS, change
from support.venvs import make_venv


@pytest.fixture(params=SYSTEMS)
def modules(request, site, conda_tool):
    modules = Modules(request.param, site, conda_tool)
    make_venv(site.home / "ct")
    modules.install("ct", "ct", "tensorflow==2.4", *SETTINGS)
    modules.add(SITE_MODULES | {"pushing": "pushenv CUDA_HOME /pushed"})
    return modules


def after(modules, *stories, start=None):
    """The environment after each story of module commands. A purge follows each, and must be exact."""
    lines = []
    for story in stories:
        lines += ["; ".join(f"module {x}" for x in story.split("; ")), "module purge"]
    before, *found = modules.run(*lines, start=start)
    for story, purged in zip(stories, found[1::2]):
        assert purged.env == before.env, story
    return [step.env for step in found[::2]]


def test_the_values_of_an_unloaded_module_do_not_come_back(modules):
    stories = ["load cuda ct; unload cuda; unload ct", "load cuda; load ct; unload cuda ct"]
    plain, *others = after(modules, "purge", *stories, "load cuda; swap cuda ct; unload ct")
    assert others == [plain] * 3


@pytest.mark.parametrize("name", [*SITE_MODULES, "pushing"])
def test_a_later_module_keeps_its_values(modules, name):
    stories = [
        f"load {name}",
        f"load ct; load {name}; unload ct",
        f"load ct {name}; unload ct {name}",
    ]
    alone, left, _ = after(modules, *stories)
    assert left == alone


def test_a_pushed_value_gives_way_to_the_users_own(modules):
    stories = ["load ct pushing; unload ct", "load ct pushing; unload pushing; unload ct"]
    if modules.system == "lmod":
        stories.append("load pushing ct; unload pushing; unload ct")
    pushed, *others = after(modules, *stories, start={"CUDA_HOME": "/c"})
    assert pushed["CUDA_HOME"] == "/pushed" and {env["CUDA_HOME"] for env in others} == {"/c"}


def test_a_script_over_a_purged_module_leaves_nothing(modules):
    lines = ["module load cuda", source_file("bash", "ct"), "module purge", "gpuenv_deactivate"]
    before, *_, last = modules.run(*lines)
    assert last.env == before.env


@pytest.mark.parametrize("case", range(len(CASES)))
def test_unloading_keeps_what_the_user_did(site, modules, case):
    start, changes, left = CASES[case]
    given = run_in(site.home / "ct", start | {"PATH": "/bin"})
    edits = "; ".join(change("bash", name, text, given) for name, text in changes.items())
    before, _, _, last = modules.run("module load ct", edits, "module unload ct", start=start)
    expected = {k: v for k, v in before.env.items() if k not in changes} | left
    if (modules.system, modules.language) == ("lmod", "tcl") and "PYTHONPATH" in start:
        assert "/mine back into PYTHONPATH" in last.errors
        expected["PYTHONPATH"] = expected["PYTHONPATH"].replace(":/mine", "")
    assert last.env == expected


def test_a_flag_of_the_users_is_not_tidied(modules):
    lines = ["module load ct", 'XLA_FLAGS="$XLA_FLAGS --to=gs://b/"', "module unload ct"]
    last = modules.run(*lines)[-1]
    assert visible(last.env)["XLA_FLAGS"].endswith("--to=gs://b/")
    assert ("data_dir" in last.env["XLA_FLAGS"]) == ("out of XLA_FLAGS" in last.errors)
