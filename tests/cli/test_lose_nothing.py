"""Random files and edits of a user's, random commands and random kills. Afterwards every byte of
the user's is still on the disk, and `status` says what is there."""

import json
import os
import random
import signal
import subprocess
import sys

import pytest
from support.faults import under_fault
from support.keeping import edit_in_place, files_under, replace_with
from support.user import slow

REQUESTS = ["tensorflow==2.3", "tensorflow==2.4", "ptxas==11.8"]
STABLE_NAMES = ["activate", "activate.csh", "activate.fish", "gpuenv.lock"]
FOLDERS = ["", "bin", "gpu", "gpu/lib", "gpu/new", ".gpuenv", ".gpuenv/generations", ".gpuenv/outposts", ".gpuenv/staging-x", "../modules", "../kernels/k"]  # fmt: skip
NAMES = ["notes", "libcudnn.so.7", "7", "m.lua.~1~", "pending-9.json", "it's $x", "previous"]


class Story:
    def __init__(self, site, seed):
        self.site, self.prefix, self.random = site, site.prefix, random.Random(seed)
        self.folder = site.prefix.parent
        self.marks = set()
        self.log = []
        site.env["JUPYTER_DATA_DIR"] = str(self.folder)
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.prefix], check=True)
        # What each file of a generation held when the generation was first seen.
        self.made = {}

    def mark(self):
        mark = f"# the user's {self.random.getrandbits(64):016x}\n".encode()
        self.marks.add(mark)
        return mark

    def add_file(self):
        path = self.prefix / self.random.choice(FOLDERS) / self.random.choice(NAMES)
        removed = path.parent == self.prefix / "gpu" and not path.parent.exists()
        if not removed and not os.path.lexists(path) and path.parent.parent.is_dir():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(self.mark())
            self.log.append(f"add {path}")

    def edit_file(self):
        live = [p for p in (self.prefix / "gpu").resolve().rglob("*") if p.is_file() and p.name != "inventory.json"]  # fmt: skip
        outside = [*self.folder.glob("modules/*"), *self.folder.glob("kernels/k/*")]
        own = [*self.prefix.glob("bin/activate*"), *self.prefix.glob(".gpuenv/pending-*")]
        candidates = sorted(self.random.choice([live, live, outside, own]))
        if not candidates:
            return
        path = self.random.choice(candidates)
        # A killed write leaves this hidden half of a file, which the next write replaces.
        if path.name.endswith(".gpuenv-new~"):
            return
        if self.random.random() < 0.5:
            edit_in_place(path, self.mark())
        else:
            replace_with(path, path.read_bytes() + self.mark())
        self.log.append(f"edit {path}")

    def choose_command(self):
        choose, chance = self.random.choice, self.random.random
        apply = ["apply", choose(REQUESTS), "--no-selftest", "--jobs", "1"]
        for flags in (["--set", f"V={choose('12')}"], ["--hook"], ["--jupyter-kernel", "k"], ["--modulefile", self.folder / choose(["modules/m.lua", "modules/m"])]):  # fmt: skip
            apply += flags if chance() < 0.3 else []
        others = [["apply", "--no-selftest"], ["rollback"], ["gc", "--old-generations"], ["remove"]]
        return choose([apply, apply, apply, *others])

    def run_command(self):
        words = self.choose_command()
        step = int(1.7 ** self.random.uniform(0, 11)) if self.random.random() < 0.6 else 0
        result = under_fault(
            self.site, {"OS_STOP_AT": str(step)}, *words, "-p", self.prefix, "--json"
        )
        self.log.append(f"{words}, kill at {step}: {result.returncode}")
        assert result.returncode in (0, 1, 2, -signal.SIGKILL), result.stderr
        if result.returncode > 0:
            expected = ("not_a_prefix", "no_lock", "bad_lock", "no_generation", "drift")
            assert json.loads(result.stdout)["error"]["code"] in expected, result.stderr
        return words[0] == "apply" and result.returncode == 0

    def check_bytes(self):
        everything = b"".join(path.read_bytes() for path in files_under(self.folder))
        assert {mark for mark in self.marks if mark not in everything} == set(), self.log

    def true_drift(self, generation):
        now = {
            str(p.relative_to(generation)): os.readlink(p) if p.is_symlink() else p.read_bytes()
            for p in generation.rglob("*")
            if p.is_symlink() or p.is_file()
        }
        made = self.made.setdefault(now["inventory.json"], now)
        found = {(path, "added") for path in now.keys() - made.keys()}
        found |= {(path, "changed") for path in made if now[path] != made[path]}
        for module in (self.folder / "modules/m.lua", self.folder / "modules/m"):
            if module.exists() and f"{generation}/".encode() not in module.read_bytes():
                found.add((str(module), "stale"))
        return found

    def check_status(self, repaired):
        result = under_fault(self.site, {}, "status", "-p", self.prefix, "--json")
        report = json.loads(result.stdout)
        if not (self.prefix / "gpu").exists():
            assert report["error"]["code"] == "not_a_prefix"
            return
        generation = (self.prefix / "gpu").resolve()
        assert str(report["generation"]) == generation.name
        assert all((self.prefix / name).exists() for name in STABLE_NAMES)
        record = self.prefix / f".gpuenv/pending-{generation.name}.json"
        said = {(item["path"], item["kind"]) for item in report["drift"]}
        of_record = {item for item in said if item[1] == "unfinished" or item[0] == str(record)}
        assert said - of_record == self.true_drift(generation), self.log
        assert record.exists() == bool(of_record or report["pending"]), self.log
        assert result.returncode == bool(said) and not (repaired and said), self.log


def tell_story(site, seed):
    story = Story(site, seed)
    site.apply(REQUESTS[0], "--no-selftest")
    story.check_status(repaired=True)
    for _ in range(30):
        for _ in range(story.random.randrange(3)):
            story.random.choice([story.add_file, story.edit_file])()
        repaired = story.run_command()
        story.check_bytes()
        story.check_status(repaired)
    site.apply(REQUESTS[1], "--no-selftest")
    story.check_status(repaired=True)
    site.run("remove", "-p", site.prefix)
    site.run("gc")
    story.check_bytes()
    assert len(story.marks) > 5


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(n, marks=slow) for n in range(6, 100))])
def test_every_byte_is_found_and_status_is_true(site, seed):
    tell_story(site, seed)
