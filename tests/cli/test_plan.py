import json

import pytest
from support.user import snapshot

V100 = ["--driver", "450.51.06", "--gpu", "V100"]


def codes(plan):
    return [warning["code"] for warning in plan["warnings"]]


def test_tensorflow_2_4_on_a_v100(user):
    plan = user.json("plan", "tensorflow==2.4", *V100)
    assert plan["platform"] == "cuda"
    assert plan["versions"] == {"cuda": "11.0.3", "cudnn": "8.0.5.39"}
    assert "libcusolver.so.10" in plan["sonames"]
    assert plan["min_driver"] == "450.36.06"
    assert plan["frameworks"] == [
        {
            "name": "tensorflow",
            "version": "2.4.4",
            "variant": None,
            "python": "3.6-3.8",
            "install": "pip install tensorflow==2.4.4",
        }
    ]
    assert [(a["source"], a["file"], a["size"]) for a in plan["archives"]] == [
        ("conda-forge", "cudatoolkit-11.0.3-h7761cd4_13.conda", 732963917),
        ("conda-forge", "cudnn-8.0.5.39-ha5ca753_1.tar.bz2", 561388154),
    ]
    assert codes(plan) == ["no_ptxas"]


def test_tensorflow_2_3_gets_a_true_cudnn_7(user):
    plan = user.json("plan", "tensorflow==2.3", *V100)
    assert plan["versions"] == {"cuda": "10.1.243", "cudnn": "7.6.5.32"}
    assert "libcudnn.so.7" in plan["sonames"]


def test_an_old_driver_is_refused_with_the_newest_release_that_runs(user):
    result = user.run("plan", "tensorflow==2.4", "--driver", "418.87.00", "--gpu", "T4", exit=3)
    assert result.stdout == ""
    assert result.stderr.splitlines()[:2] == [
        "error: tensorflow 2.4 needs CUDA 11.0, which needs driver 450.36.06 or newer; "
        "the target machine has 418.87.00",
        "  hint: the newest tensorflow that runs here is 2.3: gpuenv plan tensorflow==2.3",
    ]
    assert not (user.home / "gpuenv.lock").exists()


def test_a_newer_driver_is_fine_and_brings_ptxas(user):
    user.give_gpus("515.43.04", 11070, ",".join(["Tesla T4:75"] * 5))
    plan = user.json("plan", "tensorflow==2.4")
    assert plan["versions"] == {"cuda": "11.0.3", "cudnn": "8.0.5.39", "ptxas": "11.8.89"}
    assert plan["gpus"] == ["sm_75"]
    assert plan["warnings"] == []


def test_with_no_gpu_the_plan_is_the_tested_set_and_states_the_driver(user):
    text = user.run("plan", "tensorflow==2.4").stdout
    for fact in ("CUDA 11.0.3", "libcudnn.so.8", "1.29 GB", "450.36.06 or newer", "3.6-3.8"):
        assert fact in text


def test_flags_keep_this_machines_driver_out(user):
    user.give_gpus("418.87.00", 10010, "Tesla K80:37")
    user.env["STANDIN_NVML"] = "crash"
    plan = user.json("plan", "tensorflow==2.18", "--gpu", "sm_80")
    assert (plan["gpus"], plan["warnings"]) == (["sm_80"], [])


def test_the_lock_is_deterministic_and_names_no_host(user):
    user.run("plan", "tensorflow==2.4", "--gpu", "V100", "--gpu", "T4", "--driver", "515.43.04")
    user.run(
        "plan", "TF", "==", "2.4", "--gpu", "7.5,sm_70", "--driver", "535.54.03", "-o", "b.lock"
    )
    text = (user.home / "gpuenv.lock").read_text()
    assert text == (user.home / "b.lock").read_text()
    assert "://" not in text and str(user.home) not in text


def test_no_lock_writes_nothing(user):
    before = snapshot(user.home)
    user.run("plan", "tensorflow==2.4", "--no-lock")
    assert snapshot(user.home) == before


def test_every_host_constrains_the_plan(user):
    for name, driver, gpu in (("new", "550.54.14", "A100:80"), ("old", "418.87.00", "T4:75")):
        user.give_gpus(driver, 10010, gpu)
        (user.home / name).write_text(json.dumps(user.json("probe") | {"name": f"node-{name}"}))
    assert user.json("plan", "tf==2.4", "--host", "new")["gpus"] == ["sm_80"]
    _, text = user.error("plan", "tf==2.4", "--host", "new", "--host", "old", exit=3)
    assert "node-old has 418.87.00" in text


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["tensorflwo==2.4"], "unknown_framework", "did you mean tensorflow?"),
        (["tensorflow2.4"], "unknown_framework", "did you mean tensorflow==2.4?"),
        (["tensorflow==2.40"], "unknown_version", "tensorflow==2.22"),
        (["tensorflow==2.0.9.*"], "unknown_version", "tensorflow==2.0.4 and tensorflow==2.1.0"),
        (["tensorflow==1.4"], "unknown_version", "tensorflow==1.13"),
        (["tensorflow==two"], "bad_version", "'==two' is not a version"),
        ([], "bad_requirement", "no requirement"),
        (["tf", "--gpu", "V1000"], "unknown_gpu", "did you mean V100?"),
        (["tf", "--driver", "11.7"], "bad_driver", "Driver Version"),
        (["tf", "--host", "absent"], "unreadable_input", "absent"),
        (["tf", "--data", "absent"], "bad_data", "no such folder"),
        (["tf", "--drivr", "450"], "usage", "did you mean --driver?"),
    ],
)
def test_bad_input_names_the_cause(user, words, code, said):
    got, text = user.error("plan", *words, exit=2)
    assert got == code and said in text


def test_list_says_what_runs_here(user):
    report = user.json("list", "tensorflow", "--driver", "418.87.00", "--gpu", "T4")
    rows = {row["version"]: row for row in report["frameworks"][0]["releases"]}
    assert rows["2.3.4"]["runs"] is True and rows["2.3.4"]["versions"]["cuda"] == "10.1"
    assert rows["2.4.4"]["runs"] is False and "450.36.06" in rows["2.4.4"]["reason"]
    assert user.json("list", "tf==2.4")["frameworks"][0]["releases"][0]["runs"] is None
