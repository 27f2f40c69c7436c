"""Plans for many saved hosts; tests/real gets them from Slurm."""

import json

import pytest


def host(driver, capability="7.0"):
    fields = {"schema": 1, "kind": "host", "arch": "x86_64", "glibc": "2.28"}
    return fields | {"driver": {"version": driver}, "gpus": [{"capability": capability}]}


@pytest.fixture
def admin(user):
    hosts = [
        host("535.54.03") | {"names": [f"gpu{n:02}" for n in range(1, 41)]},
        host("418.87.00") | {"names": ["gpu41", "gpu42", "old"]},
        host("410.48") | {"names": ["gpu44"]},
        host("535.54.03", "3.0") | {"names": ["kepler9", "kepler10"]},
    ]
    cluster = {"schema": 1, "kind": "hosts", "hosts": hosts}
    cluster["unreached"] = [{"name": "gpu43", "reason": "it is down"}]
    (user.home / "cluster.json").write_text(json.dumps(cluster))
    return user


def test_every_blocking_host_is_named_and_can_be_skipped(admin):
    request = ["plan", "tensorflow==2.4", "--host", "cluster.json"]
    _, text = admin.error(*request, exit=3)
    assert "on gpu[41-42,44],old: " in text and "6 of the 46 hosts" in text
    skipped = text.split("--skip-host '")[1].split("'")[0]
    assert skipped == "gpu[41-42,44],kepler9,kepler10,old"
    warnings = admin.json(*request, "--skip-host", skipped)["warnings"]
    assert [w for w in warnings if "not probed: gpu43: it is down" in w["message"]]


def test_hosts_that_fit_only_one_by_one(user):
    (user.home / "hosts").mkdir()
    for name, capability in (("old", "5.0"), ("new", "12.0")):
        (user.home / f"hosts/{name}").write_text(json.dumps(host("580.65.06", capability)))
    _, text = user.error("plan", "torch==2.8", "--host", "hosts", exit=3)
    assert "each host can run it" in text


@pytest.mark.parametrize("names", ["gpu99", "gpu[1-", "gpu[5-1]", "a,,b", "n[0-999999999]"])
def test_a_list_that_skips_nothing_is_refused(admin, names):
    admin.run("plan", "tensorflow", "--host", "cluster.json", "--skip-host", names, exit=2)


def test_without_slurm(user):
    user.env["PATH"] = str(user.home)
    user.wrapper = []
    assert user.error("probe", "--slurm", "gpu", exit=1)[0] == "no_slurm"
