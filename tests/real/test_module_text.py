"""Values and paths reach every shell through a module as `gpuenv run` gives them, or are refused."""

import re

import pytest
from support.modules import SYSTEMS, Modules, visible
from support.shells import SHELLS, awkward_names, awkward_texts, run_in

# What the manual says that Lmod cannot pass on: from Tcl, and to each shell.
NOT_FROM_TCL = r'[^ -~]|\\|^/.*"| $'
NOT_TO_SHELL = {"fish": r"^%self$|^\u2028", "tcsh": r"^=[-0-9]|[!{]", "zsh": r"(^|:)=."}
REFUSAL = re.compile(r"cannot\s+(pass|take)")


@pytest.fixture(params=SYSTEMS)
def modules(request, site, conda_tool):
    return Modules(request.param, site, conda_tool)


def may_refuse(modules, shell, text):
    patterns = [NOT_TO_SHELL.get(shell), NOT_FROM_TCL if modules.language == "tcl" else None]
    return modules.system == "lmod" and any(p and re.search(p, text) for p in patterns)


def install(modules, name, texts):
    settings = [f"--set=V{i}={text}" for i, text in enumerate(texts)]
    return modules.install(name, name, "tensorflow==2.4", *settings)


@pytest.mark.parametrize("shell", SHELLS)
def test_values_stay_text_when_set_and_when_restored(modules, shell):
    texts = [text for text in awkward_texts(3, 60) if not may_refuse(modules, shell, text)]
    prefix = install(modules, "tf", texts)
    other = install(modules, "other", texts[1:])
    earlier = [text for text in reversed(texts) if text.isascii() or modules.system != "lmod"]
    # In the C locale, tcsh drops bytes of a long output of `module` that is not all ASCII.
    for language in ["C.UTF-8"] if shell == "tcsh" else ["C", "C.UTF-8"]:
        start = {f"V{i}": text for i, text in enumerate(earlier)} | {"LANG": language}
        lines = ["module load tf", "module swap tf other", "module unload other"]
        before, loaded, swapped, after = modules.run(*lines, start=start, shell=shell)
        assert visible(loaded.env) == visible(run_in(prefix, before.env)), loaded.errors
        assert visible(swapped.env) == visible(run_in(other, before.env)), swapped.errors
        assert after.env == before.env


def check_exact_or_refused(modules, prefixes):
    lines = [line for name in prefixes for line in (f"module load {name}", "module purge")]
    exact = 0
    for shell in SHELLS:
        before, *found = modules.run(*lines, shell=shell)
        for prefix, loaded, after in zip(prefixes.values(), found[::2], found[1::2]):
            if REFUSAL.search(loaded.errors):
                assert loaded.env == before.env
            else:
                assert visible(loaded.env) == visible(run_in(prefix, before.env)), loaded.errors
                exact += 1
            assert after.env == before.env
    assert exact > len(prefixes)


def test_other_values_are_exact_or_refused(modules):
    texts = ["%self", "=1", "=ls", "a:=ls", "a!b", "{a}", "\u2028", "é", "a\\b", "a ", '/a"b']
    prefixes = {f"m{i}": install(modules, f"m{i}", [text]) for i, text in enumerate(texts)}
    check_exact_or_refused(modules, prefixes)


def test_paths_are_exact_or_refused(modules):
    names = {f"m{i}": name for i, name in enumerate(awkward_names(seed=4, count=12))}
    prefixes = {key: modules.install(key, name, "tensorflow==2.4") for key, name in names.items()}
    check_exact_or_refused(modules, prefixes)


@pytest.mark.parametrize("value", ["/é", "/aé", "/aaé"])
def test_an_earlier_value_with_an_accent_comes_back_or_is_refused(modules, value):
    install(modules, "tf", [])
    lines = ["module load tf", "module purge"]
    before, loaded, after = modules.run(*lines, start={"CUDA_HOME": value})
    assert (loaded.env == before.env) == bool(REFUSAL.search(loaded.errors))
    assert after.env == before.env


def test_an_earlier_value_with_a_line_break_is_refused(modules):
    install(modules, "tf", [])
    before, refused = modules.run("module load tf", start={"XLA_FLAGS": "--a\n--b"})
    assert refused.status != 0 and "XLA_FLAGS" in refused.errors and refused.env == before.env
