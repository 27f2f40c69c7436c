"""Values and paths reach every shell as the bytes that `gpuenv run` gives, or are refused."""

import json
import os
import subprocess

import pytest
from support.shells import SHELLS, awkward_names, awkward_texts, run_in, source_file, steps

TF = "tensorflow==2.4"
NOT_UTF8 = [
    b"\xe9",
    b"\xff",
    b"\x80",
    b"\xc0\xaf",
    b"\xe2\x82",
    b"\xed\xa0\x80",
    b"\xf4\x90\x80\x80",
]


@pytest.mark.parametrize("language", ["C", "C.UTF-8"])
def test_values_stay_text_when_set_and_when_restored(site, language):
    texts = awkward_texts(seed=1, count=60)
    values = {f"V{i}": text for i, text in enumerate(texts)}
    site.apply(TF, *(f"--set={name}={text}" for name, text in values.items()))
    start = dict(zip(values, reversed(texts))) | {"LANG": language}
    for shell in SHELLS:
        lines = [source_file(shell, site.prefix), "gpuenv_deactivate"]
        before, active, after = steps(shell, site.home, lines, start)
        assert active == (0, "", run_in(site.prefix, before.env)), shell
        assert values.items() <= active.env.items() and after[1:] == before[1:], shell


@pytest.mark.parametrize("name", awkward_names(seed=2, count=6))
def test_paths_stay_text_where_installed_and_where_moved(site, name):
    site.prefix = site.home / name
    site.apply(TF)
    copy = site.home / name[::-1]
    subprocess.run(["cp", "-a", site.prefix, copy], check=True)
    for shell in SHELLS:
        lines = [source_file(shell, site.prefix), source_file(shell, copy), "gpuenv_deactivate"]
        before, first, second, after = steps(shell, site.home, lines)
        assert first == (0, "", run_in(site.prefix, before.env)), shell
        assert second == (0, "", run_in(copy, before.env)), shell
        assert after[1:] == before[1:], shell


@pytest.mark.parametrize("raw", NOT_UTF8)
def test_bytes_that_are_not_utf8_are_refused(site, raw):
    text = os.fsdecode(b"a" + raw + b"z")
    shown = "a" + "".join(f"\\x{byte:02x}" for byte in raw) + "z"
    for code, words in [
        ("bad_setting", ["--set", f"V={text}", "-p", site.prefix]),
        ("bad_prefix", ["-p", site.prefix / text]),
    ]:
        result = site.run("apply", TF, *words, "--json", exit=2, errors="replace")
        error = json.loads(result.stdout)["error"]
        assert error["code"] == code and "UTF-8" in error["message"] and shown in error["message"]
    assert not site.prefix.exists()


def test_a_prefix_that_is_at_such_a_path_already_still_opens(site):
    site.apply(TF)
    moved = site.prefix.rename(site.home / os.fsdecode(b"caf\xe9"))
    assert run_in(moved, site.env)["GPUENV_PREFIX"] == str(moved)
    assert json.loads(site.run("remove", "--json", "-p", moved).stdout) and not os.listdir(moved)
