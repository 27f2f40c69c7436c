"""Modulefiles under the real Lmod and Environment Modules, on the small prefixes."""

import json

import pytest
from support.shells import AWKWARD, states, through_run


@pytest.fixture(params=["lmod lua", "lmod tcl", "modules tcl"])
def modules(request, site, conda_tool):
    system, language = request.param.split()
    if system == "lmod":
        init = next(conda_tool("lmod").glob("lmod/[0-9]*/init/bash"))
    else:
        init = "/usr/share/modules/init/bash"
    site.folder = site.home / "modules"
    site.suffix = ".lua" if language == "lua" else ""

    def run(*lines, start=None):
        first = f"source {init}; module use modules"
        quiet = [f"{line} 2>log || {{ cat log >&2; exit 1; }}" for line in lines]
        found = states(["bash", "--norc"], site.home, quiet, start, first)
        own = ("LMOD", "MODULE", "_ModuleTable", "_LMFILES_", "BASH_FUNC", "_GPUENV_", "MANPATH")
        return [{k: v for k, v in s.items() if not any(o in k for o in own)} for s in found]

    return run


def install(site, version, prefix, *options):
    file = site.folder / f"tf/{version}{site.suffix}"
    site.run("apply", f"tensorflow=={version}", "-p", prefix, "--modulefile", file, *options)
    return site.home / prefix


def as_run(prefix, env):
    return {k: v for k, v in through_run(prefix, env).items() if not k.startswith("_GPUENV_")}


@pytest.mark.parametrize(
    "start", [{}, {"CUDA_HOME": "/c", "XLA_FLAGS": "--x", "LD_LIBRARY_PATH": "/l"}]
)
def test_load_swap_and_unload(site, modules, start):
    old = install(site, "2.3", "old", "--set", "TF_CPP_MIN_LOG_LEVEL=2")
    new = install(site, "2.4", "new env")
    lines = ["module load tf/2.3", "module swap tf/2.3 tf/2.4", "module unload tf"]
    before, first, second, after = modules(*lines, start=start)
    assert first == as_run(old, before) and second == as_run(new, before)
    assert after == before


def test_text_stays_text(site, modules, request):
    prefix = install(site, "2.4", AWKWARD, "--set", f"NOTE={AWKWARD} ]] [exec id] a:b")
    if "lmod tcl" in request.node.name:
        with pytest.raises(AssertionError, match=r"write\s+a\s+\.lua"):
            modules("module load tf/2.4")
        prefix = install(site, "2.4", AWKWARD.translate(str.maketrans("", "", '"\\é')))
    before, loaded, after = modules("module load tf/2.4", "module unload tf")
    assert loaded == as_run(prefix, before) and after == before


def test_a_module_that_was_rewritten_while_loaded_unloads_whole(site, modules):
    prefix = install(site, "2.4", "prefix", "--set", "GONE=1")
    site.run("apply", "--set", "A=1", "--unset", "GONE", "-p", prefix)
    site.run("rollback", "-p", prefix)
    forward = " ".join(site.command("rollback", "--to", "2", "-p", prefix)) + " >/dev/null"
    before, _, _, after, again = modules(
        "module load tf/2.4", forward, "module unload tf", "module load tf"
    )
    assert after == before and again["A"] == "1"


@pytest.mark.parametrize(("driver", "used"), [("535.54.03", True), ("595.45.04", False)])
def test_cuda_compat_follows_the_driver(site, modules, driver, used):
    lock = json.loads((install(site, "2.4", "prefix") / "gpuenv.lock").read_text())
    lock["versions"]["cuda-compat"] = "595.45.04"
    (site.home / "gpuenv.lock").write_text(json.dumps(lock))
    site.run("apply", "-p", "prefix")
    (site.root / "sys/module/nvidia").mkdir(parents=True)
    (site.root / "sys/module/nvidia/version").write_text(f"{driver}\n")
    start = {"GPUENV_PROBE_ROOT": str(site.root)}
    before, loaded, after = modules("module load tf", "module unload tf", start=start)
    assert loaded["LD_LIBRARY_PATH"].endswith("/compat") == used and after == before
