"""Versions, specifiers, requirements and markers, held against Python's packaging on seeded random
input. GPUENV_TEST_CASES sets how many cases each test draws."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest
from packaging.markers import InvalidMarker, Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from support.user import BINARY

import packaging

CASES = int(os.environ.get("GPUENV_TEST_CASES", "3000"))
PACKAGING = Version(packaging.__version__)
OLD_ORDERINGS = Version(packaging.__version__) < Version("26.1")
ORDERINGS = ["<", "<=", ">", ">="]

pytestmark = pytest.mark.skipif(
    PACKAGING.major < 23, reason="this packaging predates PEP 440's rules"
)


@pytest.fixture
def rng():
    return random.Random(440)


def ask(questions):
    lines = "".join("|".join(question) + "\n" for question in questions)
    program = Path(BINARY).with_name("pep_answers")
    done = subprocess.run([program], input=lines, text=True, capture_output=True, check=True)
    return done.stdout.splitlines()


def check(expected):
    """Takes the right answer to each question."""
    answers = zip(expected.items(), ask(expected), strict=True)
    assert [(question, right, got) for (question, right), got in answers if got != right][:5] == []
    assert len(set(expected.values())) > 1


def maybe(rng, chance, *choices):
    return rng.choice(choices) if rng.random() < chance else ""


def numbers(rng, size=None):
    digits = ["0", "0", "1", "1", "1", "2", "10", "01"]
    return maybe(rng, 0.05, "0!", "1!") + ".".join(rng.choices(digits, k=size or rng.randint(1, 4)))


def suffix(rng):
    def part(*labels):
        joint, inner = maybe(rng, 0.6, *".-_"), maybe(rng, 0.2, *".-_")
        return joint + rng.choice(labels) + inner + maybe(rng, 0.8, "0", "1", "02", "202401011200")

    return (
        maybe(rng, 0.3, part("a", "b", "c", "rc", "RC", "alpha", "Beta", "pre", "preview"))
        + maybe(rng, 0.3, part("post", "rev", "r"), "-1")
        + maybe(rng, 0.3, part("dev", "DEV"))
    )


def local(rng):
    segments = rng.choices(["cu118", "A", "b", "1", "02", "10", "32f93b1"], k=rng.randint(1, 3))
    return maybe(rng, 0.25, "+" + rng.choice(".-_").join(segments))


def version(rng, release=None):
    return maybe(rng, 0.05, "v", "V") + (release or numbers(rng)) + suffix(rng) + local(rng)


def clause(rng, release):
    relation = rng.choice(["==", "!=", *ORDERINGS] + ["~="] * ("." in release))
    ending = suffix(rng)
    if relation in ("==", "!="):
        ending = rng.choice([".*", ending, ending + local(rng)])
    return relation + maybe(rng, 0.2, " ") + release + ending


def damaged(rng, text, characters):
    at = rng.randrange(len(text) + 1)
    return text[:at] + maybe(rng, 0.7, *characters) + text[at + rng.randint(0, 1) :]


def test_versions(rng):
    def described(text):
        try:
            v = Version(text)
        except InvalidVersion:
            return "invalid"
        return f"{v} {v.base_version} {v.is_prerelease} {v.is_postrelease}"

    texts = [version(rng) for _ in range(CASES)]
    texts += [damaged(rng, text, ".-_+!av1 *") for text in texts]
    # docs/limits.md allows nine digits in a release's number.
    within = [text for text in texts if not re.match(r"[vV ]?[\d.!]*\d{10}", text)]
    check({("version", text): described(text) for text in within})


def test_order(rng):
    expected = {}
    for _ in range(CASES):
        release = numbers(rng)
        a, b = version(rng, release), version(rng, maybe(rng, 0.7, release, release + ".0"))
        expected["order", a, b] = f"{Version(a) < Version(b)}{Version(a) == Version(b)}"
    check(expected)


def packaging_errs(specifier, candidate):
    """Where some releases of packaging depart from PEP 440. tests/unit has cases of these."""
    text, v = specifier.version, Version(candidate)
    bound = Version(text.removesuffix(".*"))
    if specifier.operator in ("<", ">"):
        # It held the rules for pre- and post-releases against the bound's numbers alone.
        same = Version(bound.base_version) == Version(v.base_version)
        return OLD_ORDERINGS and same and bound != Version(bound.base_version)
    if specifier.operator == "~=" or text.endswith(".*"):
        # It matched prefixes as text, and lost epochs and zeros on the way.
        return (specifier.operator == "~=" and text != str(bound)) or (
            PACKAGING.major < 24 and (bound.epoch or v.epoch or v != Version(v.base_version))
        )
    return False


@pytest.mark.parametrize("meaning", ["padded", "series"])
def test_specifiers(rng, meaning):
    """The short forms differ from pip only for a clause with fewer numbers than the version."""
    expected = {}
    for _ in range(CASES):
        size = rng.randint(1, 4) if meaning == "series" else None
        release = numbers(rng, size)
        near = [release, release, numbers(rng, size)] + [release + ".0", release + ".1"] * (
            not size
        )
        text = ",".join(clause(rng, rng.choice(near)) for _ in range(rng.choice([1, 1, 2])))
        candidate = str(Version(version(rng, rng.choice(near))))
        text = maybe(rng, 0.05, f"==={candidate}", f"==={Version(release)}") or text
        specifiers = SpecifierSet(text)
        if not any(packaging_errs(specifier, candidate) for specifier in specifiers):
            expected[meaning, text, candidate] = str(specifiers.contains(candidate, True))
    assert len(expected) > CASES / 3
    check(expected)


def marker(rng, depth=0):
    def gap():
        return maybe(rng, 0.7, " ", "  ", "\t")

    if depth < 3 and rng.random() < 0.5:
        both = marker(rng, depth + 1) + rng.choice([" and ", " or "]) + marker(rng, depth + 1)
        return rng.choice([both, f"({gap()}{both}{gap()})"])
    if rng.random() < 0.5:
        name = rng.choice(["python_version", "python_full_version", "implementation_version"])
        value = rng.choice(["3.8", "3.9", "3.10", "3.10.0", "3.10.4", "3.11.0rc1", "2.7"])
        relation = rng.choice(["==", "!=", "~=", *ORDERINGS])
        starred = relation in ("==", "!=") and value.count(".") == 1 and rng.random() < 0.3
        value += ".*" * starred
    else:
        name = rng.choice(["os_name", "os.name", "sys_platform", "platform_machine", "extra"])
        value = rng.choice(["posix", "linux", "lin", "win32 linux", "aarch64", "nt"])
        relation = rng.choice(["==", "!="] + [" in ", " not in "] * (name != "extra"))
        starred = False
    sides = [name, rng.choice(["'{}'", '"{}"']).format(value)]
    if not starred and rng.random() < 0.2:
        sides.reverse()
    return sides[0] + gap() + relation + gap() + sides[1]


def evaluated(text, python, arch):
    facts = {"python_full_version": python, "implementation_version": python, "extra": ""}
    facts |= {"python_version": python.rpartition(".")[0], "platform_machine": arch}
    return str(Marker(text).evaluate(facts | {"os_name": "posix", "sys_platform": "linux"}))


def test_markers(rng):
    expected = {}
    for _ in range(CASES):
        facts = rng.choice(["3.8.0", "3.10.4", "3.11.0"]), rng.choice(["x86_64", "aarch64"])
        text = marker(rng)
        expected[("marker", text, *facts)] = evaluated(text, *facts)
        broken = damaged(rng, text, "()'= x")
        try:
            Marker(broken)
        except InvalidMarker:
            expected[("marker", broken, *facts)] = "invalid"
    check(expected)


def test_a_marker_is_decided_without_the_patch_level_only_if_that_does_not_matter(rng):
    texts = [marker(rng) for _ in range(CASES // 3)]
    answers = ask([("marker", text, "3.10", "x86_64") for text in texts])
    assert set(answers) == {"True", "False", "None"}
    for text, answer in zip(texts, answers, strict=True):
        possible = {evaluated(text, f"3.10.{patch}", "x86_64") for patch in (0, 4, 12)}
        assert answer == "None" or possible == {answer}, text


def requirement(rng):
    def gap():
        return maybe(rng, 0.3, " ", "\t")

    names = ["torch", "A", "Flash_Attn", "zope.interface", "a-_b", "3to2", "cuda12-pip"]
    extras = f"{gap()},{gap()}".join(rng.sample(names, rng.randint(0, 2)))
    clauses = f"{gap()},{gap()}".join(clause(rng, numbers(rng)) for _ in range(rng.randint(1, 2)))
    url = rng.choice(["https://example.com/a;b.zip#sha256=0", "git+ssh://git@example.com/a@v1"])
    front = gap() + rng.choice(names) + gap() + maybe(rng, 0.4, f"[{gap()}{extras}{gap()}]") + gap()
    middle = maybe(rng, 0.8, clauses, f"({clauses})", f"@{gap()}{url} ")
    return front, middle + gap() + maybe(rng, 0.4, f";{gap()}{marker(rng)}")


def test_requirements(rng):
    texts = ["".join(requirement(rng)) for _ in range(CASES)]
    for text, answer in zip(texts, ask([("dependency", text) for text in texts]), strict=True):
        right = Requirement(text)
        name, extras, specifier, url, condition = answer.split("|")
        assert name == canonicalize_name(right.name), text
        assert set(extras.split(",")) - {""} == set(map(canonicalize_name, right.extras)), text
        assert (SpecifierSet(specifier), url or None) == (right.specifier, right.url), text
        assert str(Marker(condition) if condition else None) == str(right.marker), text


def test_damaged_names_and_extras(rng):
    expected = {}
    for _ in range(CASES):
        text = damaged(rng, requirement(rng)[0], "[],-.$") + ">=1"
        # packaging lets a name end in "_", and gpuenv lets a list of clauses start with a comma.
        if re.search(r"_(?![a-zA-Z0-9])|,\s*>", text):
            continue
        try:
            Requirement(text)
            expected[text] = True
        except InvalidRequirement:
            expected[text] = False
    answers = ask([("dependency", text) for text in expected])
    assert {t: a != "invalid" for t, a in zip(expected, answers, strict=True)} == expected
    assert set(expected.values()) == {True, False}
