"""conda's, mamba's, pip's and uv's settings. tests/real/test_clients.py holds the real clients to the
same cases."""

import json
import shutil

import pytest
from support.client_cases import DEFAULT, LOGIN, ROOT_RC, STOCK, alias, each_case, index, pip, uv
from support.clients import PACKAGE, PASSWORD, WHEEL, Case, Stage, links


@pytest.fixture
def stage(site, world, serve, certificate):
    site.wrapper = [shutil.which(word) or word for word in site.wrapper]
    site.env["PATH"] = str(site.home / "nothing")
    return Stage(site, world, serve, certificate)


def fetch(stage, client, files, env=None, *flags):
    cwd = stage.set_up(Case(client, "", None, files, env or {}), client)
    source, said = stage.source_of([*stage.gpuenv(client), *flags], cwd)
    assert PASSWORD not in said
    return source, said


@each_case()
def test_gpuenv_downloads_from_where_the_client_would(stage, client, case):
    source, said = stage.source_of(stage.gpuenv(client), stage.set_up(case, client))
    assert source == case.source, said
    assert PASSWORD not in said


@pytest.mark.parametrize("client", ["none", "conda", "micromamba"])
@pytest.mark.parametrize("stock", [ROOT_RC, "env/.condarc"])
def test_miniforges_mirrors_never_beat_a_users_own(stage, client, stock):
    """micromamba itself would take them."""
    files = {stock: STOCK, ".condarc": alias("A")}
    env = {"CONDA_PREFIX": "%HOME/" + stock.split("/")[0]}
    assert fetch(stage, client, files, env)[0] == "A/conda-forge"


def test_they_are_no_way_around_it_for_conda(stage):
    assert fetch(stage, "conda", {ROOT_RC: STOCK, ".condarc": alias("EMPTY")})[0] is None


def test_an_environment_hides_the_pip_conf_of_the_one_around_it(stage):
    files = pip("index-url = %A/simple") | {"env/pip.conf": "[global]\nindex-url = %B/simple\n"}
    env = {"CONDA_PREFIX": "%HOME/env", "VIRTUAL_ENV": "%HOME/venv"}
    assert fetch(stage, "pip", files, env)[0] == "A/simple"


@pytest.mark.parametrize(("of_pip", "source"), [("A", "A/simple"), ("EMPTY", "B/simple")])
def test_pip_wins_a_tie_and_uv_comes_next(stage, of_pip, source):
    files = pip(f"index-url = %{of_pip}/simple") | uv(index("B", DEFAULT))
    assert fetch(stage, "pip", files)[0] == source


def test_the_default_index_keeps_pips_proxy_behind_an_index_of_uvs(stage):
    files = pip("proxy = %A") | uv(index("EMPTY"))
    fetch(stage, "pip", files)
    assert stage.servers["A"].tunnels


def test_offline_is_named_when_a_page_on_disk_links_to_a_server(stage):
    files = pip("no-index = on\nfind-links = ~/links.html") | {"links.html": links("%A/")}
    source, said = fetch(stage, "pip", files, {}, "--offline")
    assert source is None and "--offline forbids" in said


def test_a_dry_run_names_the_place_that_has_the_wheel(stage):
    stage.set_up(Case("pip", "", None, pip("index-url = %A/simple\nfind-links = ~/nothing")), "pip")
    report = stage.site.apply("ptxas==11.8", "--dry-run")
    assert report["sources"][0]["location"] == stage.names["A"] + "/simple"


CA = {"SSL_CERT_FILE": "%HOME/ca.pem"}


# fmt: off
@pytest.mark.parametrize(
    ("client", "files", "env", "words"),
    [
        ("conda", {".condarc": alias("TLS")}, CA | {"CONDA_SSL_VERIFY": "false"}, "CONDA_SSL_VERIFY is not followed"),
        ("pip", pip("index-url = %TLS/simple\ntrusted-host = example.com 127.0.0.1"), CA, "trusted-host in"),
        ("uv", uv('allow-insecure-host = ["%TLS"]\n' + index("TLS", DEFAULT)), CA, "allow-insecure-host in"),
        ("pip", pip("index-url = %TLS/simple\ncert = ~/gone.pem"), CA, "does not exist"),
        ("conda", {".condarc": alias("TLS")}, CA | {"REQUESTS_CA_BUNDLE": "gone.pem"}, "REQUESTS_CA_BUNDLE does not exist"),
        ("pip", pip("index-url = %A/simple\nkeyring-provider = subprocess"), {}, "no login from keyring-provider"),
        ("uv", uv(index("A", DEFAULT)), {"UV_KEYRING_PROVIDER": "subprocess"}, "no login from UV_KEYRING"),
        ("uv", uv(index("A", DEFAULT)) | {".local/share/uv/credentials/credentials.toml": 'service = "%A"'}, {}, "credentials.toml"),
        ("conda", {".condarc": alias("A") + "channel_settings:\n- channel: conda-forge\n  auth: token\n"}, {}, "no login from channel_settings"),
        ("micromamba", {".condarc": alias("A"), ".mamba/auth/authentication.json": '{"127.0.0.1": {}}'}, {}, "authentication.json"),
        ("conda", {".condarc": alias("A") + "denylist_channels: [conda-forge]\n"}, {}, "rules conda-forge out"),
        ("conda", {".condarc": alias("A") + "allowlist_channels: [defaults]\n"}, {}, "rules conda-forge out"),
        ("micromamba", {".condarc": "mirrored_channels:\n  conda-forge: ['oci://127.0.0.1/x', '%A/conda-forge']\n"}, {}, "only http, https and folders"),
        ("conda", {".condarc": "channel_alias: %A/t/${TOKEN}\n"}, {}, "a variable that is not set"),
        ("conda", {".condarc": alias("A") + "channel_alias: %B\n"}, {}, "line 3: channel_alias is set again"),
        ("pip", pip("index-url = %B/simple\nindex_url = %A/simple"), {}, "line 3: index-url is set again"),
        ("conda", {".condarc": alias("A") + "ssl-verify: x\n"}, {}, "knows it only as ssl_verify"),
        ("uv", uv('extra_index_url = []\n' + index("A", DEFAULT)), {}, "extra_index_url is passed over"),
        ("uv", uv(index("A", DEFAULT)) | {"pyproject.toml": "[tool.uv\n"}, {}, "line 1: not valid TOML"),
    ],
)
# fmt: on
def test_what_cannot_be_followed_is_said_once(stage, client, files, env, words):
    source, said = fetch(stage, client, files, env)
    assert source is not None and said.count(words) == 1, said


def test_a_client_cannot_turn_certificate_checks_off(stage):
    source, said = fetch(stage, "conda", {".condarc": alias("TLS") + "ssl_verify: false\n"})
    assert source is None and "is checked all the same" in said and "SSL_CERT_FILE" in said


@pytest.mark.parametrize(
    ("client", "files", "words"),
    [
        ("conda", {".condarc": f"channels: [\n'{LOGIN}"}, "not valid YAML"),
        ("conda", {".condarc": "custom_channels:\n\tconda-forge: %A\n"}, "spaces and not tabs"),
        ("conda", {".condarc": f"channel_alias:{LOGIN}\n"}, "not of the form 'name: value'"),
        ("conda", {".condarc": f"custom_channels:\n- conda-forge: {LOGIN}\n"}, "line 1: custom_"),
        ("conda", {".condarc": f"channel_alias: ann:{PASSWORD}@127.0.0.1\n"}, "channel_alias in"),
        ("conda", {".condarc": f"<<: {LOGIN}\n"}, "line 1: '<<' needs a map"),
        ("conda", {".condarc": "&a {<<: *a}\n"}, "more than 100 maps"),
        ("conda", {".condarc": "channels: ['s3://bucket/conda-forge']\n"}, "only http, https and"),
        ("pip", {".pip/pip.conf": f"index-url = {LOGIN}\n"}, "line 1: a section"),
        ("pip", pip(f"extra-index-url = %A\n{LOGIN}"), "line 3: neither"),
        ("pip", pip(f'index-url = "{LOGIN}"'), "its quotes"),
        ("pip", pip(f"index-url = {LOGIN} # ours"), "a comment or another line"),
        ("pip", pip(f"index-url = {LOGIN}\n  timeout = 60"), "a comment or another line"),
        ("pip", pip("no-index = true\nfind-links = ~/nothing"), "with no-index in"),
        ("uv", uv(f"index-url = {LOGIN}"), "uv.toml: line 1: not valid TOML"),
        ("uv", uv(f'extra-index-url = "{LOGIN}"'), "extra-index-url: expected a list"),
        ("uv", uv("[[index]]\nname = 'x'"), "'url' is missing"),
    ],
)
def test_a_broken_setting_is_named_and_never_replaced_by_the_public_host(stage, client, files, words):
    source, said = fetch(stage, client, files)
    assert source is None and words in said and "hint:" in said and "built in" not in said, said


@pytest.mark.parametrize("excess", [0, 1])
def test_a_settings_file_may_have_one_mebibyte(stage, excess):
    text = f"channel_alias: {stage.names['B']}\n#"
    files = {".conda/condarc": alias("A"), ".condarc": text.ljust(2**20 + excess, "#")}
    source, said = fetch(stage, "conda", files)
    assert (source[0], "larger than 1 MiB" in said) == [("B", False), ("A", True)][excess]


@pytest.mark.parametrize("excess", [0, 1])
def test_a_map_may_merge_a_hundred_others(stage, excess):
    text = "a: &a {channel_alias: '%A'}\n<<: [" + "*a," * (100 + excess) + "]\n"
    assert fetch(stage, "conda", {".condarc": text})[0] == ["A/conda-forge", None][excess]


@pytest.mark.parametrize(
    "text", ['"LOGIN"', '{"sources": "LOGIN"}', '{"sources": {"LOGIN": 1}}', '{"sources": "LOGIN']
)
def test_an_error_in_gpuenvs_own_settings_quotes_no_login(stage, text):
    files = {".config/gpuenv/config.json": text.replace("LOGIN", LOGIN)}
    source, said = fetch(stage, "conda", files)
    assert source is None and "config.json" in said


def test_an_unreadable_file_is_said(stage):
    (stage.site.home / ".condarc").touch(mode=0)
    assert "cannot be read" in fetch(stage, "conda", {".conda/condarc": alias("A")})[1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("client", ["conda", "pip", "uv"])
def test_files_pasted_from_the_web_and_saved_on_windows_are_read(stage, client, encoding):
    files = {"conda": {".condarc": alias("A")}, "pip": pip("index-url = %A"), "uv": uv(index("A"))}
    stage.set_up(Case(client, "", None, files[client]), client)
    for file in map(stage.site.home.joinpath, files[client]):
        pasted = file.read_text().replace(" ", "\N{NO-BREAK SPACE}")
        file.write_text(pasted, encoding=encoding, newline="\r\n")
    assert fetch(stage, client, {})[0].startswith("A")


def with_index_pages(stage, *answers):
    answers = list(answers)
    stage.servers["EMPTY"].routes[f"/{PACKAGE}/"] = lambda request: answers.pop(0)(request)
    return fetch(stage, "pip", pip("index-url = %EMPTY"))


@pytest.mark.parametrize("excess", [0, 1])
def test_an_index_page_may_have_eight_mebibytes(stage, excess):
    page = f'<a href="{stage.names["A"]}/{WHEEL}">'.rjust(8 * 2**20 + excess).encode()
    source, said = with_index_pages(stage, lambda request: request.reply(page))
    assert (source, "8 MiB" in said) == [("A", False), (None, True)][excess]


@pytest.mark.parametrize("kind", ["text/html", "application/vnd.pypi.simple.v1+json"])
def test_an_index_page_that_was_cut_unseen_is_asked_for_again(stage, kind):
    url = f"{stage.names['A']}/{WHEEL}"
    listing = json.dumps({"files": [{"filename": WHEEL, "url": url}]})
    page = (listing if "json" in kind else f'<html><a href="{url}"></a></html>').encode()
    answers = [
        lambda r, size=size: r.reply(page[:size], Content_Length=None, Content_Type=kind)
        for size in (30, None)
    ]
    assert with_index_pages(stage, *answers)[0] == "A"


def test_links_are_relative_to_a_pages_base(stage):
    page = f'<base href="{stage.names["A"]}/pool/"><a href="{WHEEL}">'.encode()
    assert with_index_pages(stage, lambda request: request.reply(page))[0] == "A/pool"


def test_each_hop_of_a_redirect_has_its_own_proxy_and_ca(stage):
    def onward(request):
        request.reply(b"", 302, Location=f"{stage.names['TLS']}/{WHEEL}")

    stage.servers["EMPTY"].routes[f"/{WHEEL}"] = onward
    env = {"GPUENV_MIRROR": "%B", "HTTP_PROXY": "%EMPTY", "no_proxy": "", "https_proxy": ""}
    assert fetch(stage, "pip", {}, env | {"REQUESTS_CA_BUNDLE": "%HOME/ca.pem"})[0] == "TLS"
