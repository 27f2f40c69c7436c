"""Undoing over what others have done since, in each shell and in `gpuenv run`."""

import pytest
from support.shells import SHELLS, export, run_in, source_file, steps
from support.undo import CASES, SETTINGS, change
from support.venvs import make_venv


@pytest.fixture
def prefix(site):
    make_venv(site.prefix)
    site.apply("tensorflow==2.4", *SETTINGS)
    return site.prefix


@pytest.mark.parametrize("shell", SHELLS)
def test_undoing_keeps_what_others_did(site, prefix, shell):
    site.run("apply", "ptxas==11.8", "--prefix", "other")
    for start, changes, left in CASES:
        given = run_in(prefix, start | {"PATH": "/bin"})
        edits = "; ".join(change(shell, name, text, given) for name, text in changes.items())
        lines = [source_file(shell, prefix), edits, "gpuenv_deactivate"]
        before, _, changed, after = steps(shell, site.home, lines, start)
        expected = {k: v for k, v in before.env.items() if k not in changes} | left
        assert after == (0, "", expected)
        assert run_in(site.home / "other", changed.env) == run_in(site.home / "other", expected)


@pytest.mark.parametrize("shell", SHELLS)
def test_a_record_that_does_not_say_what_was_set_restores_it(site, prefix, shell):
    record = {"_GPUENV_EDITS": "set:X set:Y", "_GPUENV_OLD_X": "earlier", "X": "1", "Y": "2"}
    lines = [source_file(shell, prefix), "gpuenv_deactivate"]
    before, active, after = steps(shell, site.home, lines, record)
    assert active.env == run_in(prefix, before.env)
    assert after.env == {k: v for k, v in before.env.items() if k not in record} | {"X": "earlier"}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_change_outlasts_a_second_activation(site, prefix, shell):
    enter = source_file(shell, prefix)
    lines = [enter, export(shell, "CUDA_HOME", "/mine"), enter, "gpuenv_deactivate"]
    before, first, _, second, after = steps(shell, site.home, lines, {"CUDA_HOME": "/c"})
    assert second.env["CUDA_HOME"] == first.env["CUDA_HOME"]
    assert after.env == before.env | {"CUDA_HOME": "/mine"}
