import base64
import json
import shutil

import pytest

REQUEST = ["tensorflow==2.4", "--driver", "515.43.04"]
TOOLKIT = "cudatoolkit-11.0.3-small_0.conda"
CUDNN = "cudnn-8.0.5.39-small_0.tar.bz2"
WHEEL = "nvidia_cuda_nvcc_cu11-11.8.89-py3-none-any.whl"
PAGE = "/simple/nvidia-cuda-nvcc-cu11/"
BASIC = "Basic " + base64.b64encode(b"ann:s3cret").decode()


@pytest.fixture
def site(site):
    """No mirror, and no package client on PATH."""
    del site.env["GPUENV_MIRROR"]
    site.wrapper = [shutil.which(word) or word for word in site.wrapper]
    site.env["PATH"] = str(site.home / "bin")
    (site.home / "bin").mkdir()
    return site


@pytest.fixture
def server(world, serve):
    page = f'<a href="../../x/other.whl">x</a><A HREF="../../files/{WHEEL}#sha256=0">y</A>'
    return serve(folder=world.mirror, routes={PAGE: page.encode()})


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def sources(site):
    report = site.apply(*REQUEST, "--dry-run")
    assert not site.prefix.exists() and not site.cache.exists()
    return {source["source"]: (source["location"], source["rule"]) for source in report["sources"]}


def test_each_rule_beats_the_next(site, server):
    if sources(site)["pypi"][1] != "built in":
        pytest.skip("this system's own pip settings come first")
    assert sources(site)["pypi"] == ("https://pypi.nvidia.com", "built in")
    write(site.home / ".condarc", f"channel_alias: {server.url}/3\n")
    assert sources(site)["conda-forge"][0] == f"{server.url}/3/conda-forge"
    config = {"schema": 1, "sources": {"conda-forge": f"{server.url}/2b"}}
    write(site.home / ".config/gpuenv/config.json", json.dumps(config))
    assert sources(site)["conda-forge"][0] == f"{server.url}/2b"
    site.env["GPUENV_CONDA_FORGE_URL"] = f"{server.url}/2a"
    assert sources(site)["conda-forge"] == (f"{server.url}/2a", "GPUENV_CONDA_FORGE_URL")
    site.env["GPUENV_MIRROR"] = f"{server.url}/1"
    assert set(sources(site).values()) == {(f"{server.url}/1", "GPUENV_MIRROR")}
    assert server.paths == []


@pytest.mark.parametrize(
    "condarc",
    [
        "channel_alias: {url}/c",
        "channels: [defaults, '{url}/c/conda-forge/']",
        "channel_alias: {url}/no\ncustom_channels:\n  conda-forge: {url}/c  # the proxy",
        "\ufeffmirrored_channels:\r\n  conda-forge:\r\n    - {url}/c/conda-forge\r\n",
    ],
)
def test_condas_and_pips_settings_are_followed(site, server, condarc):
    write(site.home / ".condarc", condarc.format(url=server.url))
    write(
        site.home / ".config/pip/pip.conf", f"[global]\r\nindex_url =\r\n  {server.url}/simple\r\n"
    )
    site.apply(*REQUEST)
    assert server.paths == [
        f"/c/conda-forge/linux-64/{TOOLKIT}",
        f"/c/conda-forge/linux-64/{CUDNN}",
        f"/files/{WHEEL}",
        PAGE,
    ]


@pytest.mark.parametrize(("client", "source"), [("micromamba", "conda-forge"), ("pip", "pypi")])
def test_an_installed_clients_default_is_used(site, client, source):
    program = shutil.which(client, path="/usr/local/bin:/usr/bin")
    if program is None or sources(site)[source][1] != "built in":
        pytest.skip(f"{client} is not installed, or has settings of its own")
    (site.home / "bin" / client).symlink_to(program)
    location, rule = sources(site)[source]
    assert rule == f"the default of {client}" and location.startswith("https://")
    assert location.endswith("/conda-forge" if source == "conda-forge" else "/simple")


def test_a_json_index_and_credentials_that_stay_with_their_host(site, world, serve):
    files = serve(folder=world.mirror)
    page = json.dumps({"files": [{"filename": WHEEL, "url": f"{files.url}/{WHEEL}"}]}).encode()
    routes = {
        PAGE: lambda request: request.reply(
            page, Content_Type="application/vnd.pypi.simple.v1+json"
        ),
        f"/linux-64/{CUDNN}": lambda request: request.reply(
            b"", 302, Location=f"{files.url}/{CUDNN}"
        ),
    }
    private = serve(folder=world.mirror, routes=routes, authorization=BASIC)
    url = private.url.replace("//", "//ann:s3cret@")
    site.env.update(GPUENV_CONDA_FORGE_URL=url, PIP_INDEX_URL=f"{url}/simple")
    said = [
        site.run("apply", *REQUEST, "--prefix", site.prefix, *flag) for flag in (["--dry-run"], [])
    ]
    assert files.paths == [f"/{CUDNN}", f"/{WHEEL}"]
    assert [headers["Authorization"] for _, headers in files.requests] == [None, None]
    assert "s3cret" not in str(said) + (site.prefix / "gpuenv.lock").read_text()


def test_netrc_and_a_refusal_that_shows_no_secret(site, world, serve):
    server = serve(folder=world.mirror, authorization=BASIC)
    wrong = server.url.replace("//", "//ann:wr0ng@") + "/t/t0ken?key=k3y"
    code, text = site.error("apply", *REQUEST, "--mirror", wrong, "--prefix", "p", exit=1)
    assert code == "access_denied" and not {"wr0ng", "t0ken", "k3y"} & set(
        text.replace("/", " ").split()
    )
    assert "wr0ng" not in text and "k3y" not in text
    write(site.home / ".netrc", "machine 127.0.0.1 login ann password s3cret\n")
    site.apply(*REQUEST, "--mirror", server.url)


def test_tls_needs_a_trusted_certificate(site, world, serve, certificate):
    site.env["GPUENV_MIRROR"] = serve(folder=world.mirror, certificate=certificate).url
    assert "SSL_CERT_FILE" in site.error("apply", *REQUEST, "--prefix", "p", exit=1)[1]
    site.env["SSL_CERT_FILE"] = str(certificate)
    site.apply(*REQUEST)


def test_a_proxy_is_used(site, server, serve):
    origin = serve()
    site.env["http_proxy"] = server.url
    site.apply(*REQUEST, "--mirror", origin.url)
    assert origin.paths == [] and len(server.paths) == 3


def test_an_index_that_lacks_the_wheel_names_the_setting(site, server):
    server.routes[PAGE] = b"<html></html>"
    site.env.update(GPUENV_CONDA_FORGE_URL=server.url, PIP_INDEX_URL=f"{server.url}/simple")
    code, text = site.error("apply", *REQUEST, "--prefix", "p", exit=1)
    assert code == "not_found" and "GPUENV_PYPI_URL" in text and "PIP_INDEX_URL" in text


def test_offline_contacts_nothing_but_takes_a_folder(site, world, server):
    report = site.apply(*REQUEST, "--offline", "--mirror", server.url, exit=1)
    assert report["error"]["code"] == "offline" and server.paths == []
    site.apply(*REQUEST, "--offline", "--mirror", world.mirror.as_uri())
