"""A real Slurm. The nodes' drivers are stand-ins, and so are the prefix's libraries."""

import json
import signal

import pytest
from support.slurm import Slurm
from support.user import User, needs_root

pytestmark = needs_root


def driver(version, cuda, gpus):
    return {"STANDIN_DRIVER": version, "STANDIN_CUDA": cuda, "STANDIN_GPUS": gpus}


V100 = driver("535.54.03", 12020, "Tesla V100:70")
NODES = {
    "gpu01": V100,
    "gpu02": V100,
    "gpu03": driver("450.51.06", 11000, "Tesla T4:75") | {"CONFINED": 1},
    "old": driver("418.87.00", 10010, "Tesla P100:60"),
    "slow": V100 | {"SLOW": 1},
    "busy": V100,
    "drained": V100,
    "dead": None,
}
PARTITIONS = {"good": "gpu[01-03]", "all": ",".join(NODES), "none": "dead", "late": "slow"}


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with Slurm(tmp_path_factory.mktemp("slurm"), NODES, PARTITIONS) as cluster:
        cluster.ask("scontrol", "update", "NodeName=drained", "State=drain", "Reason=bad fan")
        cluster.start("srun", "-pall", "-wbusy", "-c2", "sleep", "3000")
        cluster.start("srun", "-pall", "-wold", "--gres=gpu:1", "sleep", "3000")
        cluster.wait_for(lambda: cluster.ask("squeue", "-ho%T").count("RUNNING") == 2)
        yield cluster


@pytest.fixture
def admin(slurm, tmp_path, computing_driver, world):
    user = User(tmp_path, computing_driver)
    user.data, user.wrapper = world.data, slurm.enter
    user.env |= slurm.env | {"GPUENV_MIRROR": str(world.mirror), "GPUENV_SLURM_TIMEOUT": "30"}
    yield user
    slurm.wait_for(lambda: "gpuenv" not in slurm.ask("squeue", "-ho%j"))


def test_one_plan_for_a_partition_with_every_kind_of_trouble(admin):
    report = admin.json("probe", "--slurm", "all")
    drivers = {tuple(host["names"]): host["driver"]["version"] for host in report["hosts"]}
    assert drivers == {
        ("gpu01", "gpu02"): "535.54.03",
        ("gpu03",): "450.51.06",
        ("old",): "418.87.00",
    }
    reasons = {node["name"]: node["reason"] for node in report["unreached"]}
    assert set(reasons) == {"slow", "busy", "drained", "dead"}
    assert "no answer in 30 s" in reasons["slow"] and "bad fan" in reasons["drained"]
    assert "is busy" in reasons["busy"]

    (admin.home / "hosts.json").write_text(json.dumps(report))
    plan = ["plan", "tensorflow==2.4", "--host", "hosts.json"]
    assert "--skip-host old" in admin.error(*plan, exit=3)[1]
    assert admin.json(*plan, "--skip-host", "old")["gpus"] == ["sm_70", "sm_75"]


def test_the_selftest_names_the_node_that_fails(admin, slurm):
    admin.apply("tensorflow==2.4")
    words = ["selftest", "--slurm", "good", "--prefix", admin.prefix]
    admin.env["SLURM_JOB_ID"] = "999"  # As in an interactive job on some other node.
    report = admin.json(*words)
    on_gpu = {c["node"] for c in report["checks"] if (c["stage"], c["status"]) == ("gpu", "passed")}
    assert on_gpu == {"gpu01", "gpu02", "gpu03"}

    slurm.set("gpu02", V100 | {"STANDIN_GPUS": "", "STANDIN_FAULT": ""})
    assert "not proved on gpu02" in admin.error(*words, exit=4)[1]
    slurm.set("gpu02", V100 | {"STANDIN_FAULT": "cublasSgemm_v2:wrong"})
    result = admin.run(*words, exit=1)
    slurm.set("gpu02", V100)
    assert "failed on gpu02" in result.stderr and "gpu[01,03]" in result.stdout


def test_each_node_is_held_against_the_lock(admin):
    admin.apply("torch==2.5.1", "--driver", "535.54.03", "--gpu", "V100")
    report = admin.json("selftest", "--slurm", "good", "--prefix", admin.prefix, exit=1)
    results = {node["name"]: node["result"] for node in report["nodes"]}
    assert results == {"gpu01": "passed", "gpu02": "passed", "gpu03": "failed"}
    (failure,) = [check for check in report["checks"] if check["status"] == "failed"]
    assert failure["stage"] == "fit" and "has 450.51.06" in failure["detail"]


def test_partitions_that_give_nothing(admin):
    code, text = admin.error("probe", "--slurm", "god", exit=2)
    assert code == "unknown_partition" and "good" in text
    assert admin.error("probe", "--slurm", "none", exit=1)[0] == "nodes_unreached"


def test_an_interrupt_gives_the_nodes_back(admin, slurm):
    process = admin.start("probe", "--slurm", "late")
    slurm.wait_for(lambda: "gpuenv RUNNING" in slurm.ask("squeue", "-ho%j %T"))
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == -signal.SIGINT
    assert "gpuenv RUNNING" not in slurm.ask("squeue", "-ho%j %T")
