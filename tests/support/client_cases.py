"""Settings, and where they make a client download from. The quick tier holds gpuenv to each case,
and the real tier holds the real clients to the same."""

import pytest

from .clients import PACKAGE, PASSWORD, USER, Case, links

BOTH = "conda micromamba"
FORGE = "channels: [conda-forge]\n"
STOCK = FORGE + "mirrored_channels:\n  conda-forge:\n    - %B/conda-forge\n    - %C/conda-forge\n"
ROOT_RC = "miniforge/.condarc"
RIVALS = {
    ROOT_RC: "custom_multichannels:\n  conda-forge: ['%B/copy']\n",
    ".condarc": FORGE + "custom_channels:\n  conda-forge: %A\n",
}
NETRC = f"machine 127.0.0.1 login {USER} password {PASSWORD}\n"
LOGIN = f"http://{USER}:{PASSWORD}@%LOGIN_HOST"


def alias(server):
    return f"{FORGE}channel_alias: %{server}\n"


def pip(text):
    return {".config/pip/pip.conf": f"[global]\n{text}\n"}


def uv(text):
    return {".config/uv/uv.toml": text}


def index(server, more="", table="index"):
    return f'[[{table}]]\nurl = "%{server}/simple"\n{more}\n'


def project(text, name="p"):
    return f'[project]\nname = "{name}"\nversion = "1"\n{text}'


# fmt: off
CONDA = [
    Case("conda", "the user's alias beats Miniforge's mirrors", "A/conda-forge", {ROOT_RC: STOCK, ".condarc": alias("A")}),
    Case("conda", "also with base active", "A/conda-forge", {ROOT_RC: STOCK, ".condarc": alias("A")}, {"CONDA_PREFIX": "%HOME/miniforge"}),
    Case("conda", "also in the same file", "A/conda-forge", {ROOT_RC: STOCK + "channel_alias: %A\n"}),
    Case("micromamba", "the user's own mirrors beat the alias", "B/conda-forge", {".condarc": STOCK + "channel_alias: %A\n"}),
    Case(BOTH, "an active base does not outrank the user", "A/conda-forge", {ROOT_RC: alias("B"), ".condarc": alias("A")}, {"CONDA_PREFIX": "%HOME/miniforge"}),
    Case("conda", "an active environment does", "B/conda-forge", {"env/.condarc": alias("B"), ".condarc": alias("A")}, {"CONDA_PREFIX": "%HOME/env"}),
    Case("conda", "a merge key", "A/conda-forge", {".condarc": FORGE + "a: &a {channel_alias: '%A'}\nb: &b {channel_alias: '%B'}\n<<: [*a, *b]\n"}),
    Case("conda", "a map's own key beats a merged one", "A/conda-forge", {".condarc": "b: &b {channel_alias: '%B'}\n<<: *b\n" + alias("A")}),
    Case("conda", "a merge key within a setting", "B/conda-forge", {".condarc": alias("A") + "b: &b {conda-forge: '%B'}\ncustom_channels:\n  <<: *b\n"}),
    Case("conda", "a final setting holds", "B/conda-forge", {ROOT_RC: FORGE + "channel_alias: %B #!final\n", ".condarc": alias("A")}, {"CONDA_CHANNEL_ALIAS": "%C"}),
    Case("conda", "both config folders are read", "A/conda-forge", {"xdg/conda/condarc": alias("B"), ".config/conda/condarc": alias("A")}, {"XDG_CONFIG_HOME": "%HOME/xdg"}),
    Case(BOTH, "the last file of condarc.d wins", "B/conda-forge", {".conda/condarc.d/1.yml": alias("A"), ".conda/condarc.d/2.yaml": alias("B")}),
    Case("conda", "CONDARC may be a folder", "B/conda-forge", {".condarc": alias("A"), "rc/site.yml": alias("B")}, {"CONDARC": "~/rc"}),
    Case("conda", "mamba's files are not conda's", "A/conda-forge", {".condarc": alias("A"), ".mambarc": alias("B")}),
    Case("micromamba", "mamba's files come first", "B/conda-forge", {".condarc": alias("A"), ".mambarc": alias("B")}),
    Case("conda", "a variable beats the files", "B/conda-forge", {".condarc": alias("A")}, {"CONDA_CHANNEL_ALIAS": "%B"}),
    Case("micromamba", "a variable may hold a map", "B/conda-forge", {".condarc": alias("A")}, {"MAMBA_CUSTOM_CHANNELS": "{conda-forge: '%B'}"}),
    Case(BOTH, "a custom channel beats a nearer alias", "B/cloud/conda-forge", {ROOT_RC: "custom_channels:\n  conda-forge: %B/cloud/\n", ".condarc": alias("A")}),
    Case("conda", "a custom channel always gets its name", "B/conda-forge/conda-forge", {".condarc": FORGE + "custom_channels:\n  conda-forge: %B/conda-forge\n"}),
    Case("micromamba", "a custom channel gets its name once", "B/conda-forge", {".condarc": FORGE + "custom_channels:\n  conda-forge: %B/conda-forge\n"}),
    Case("conda", "a multichannel beats a nearer custom channel", "B/copy", RIVALS),
    Case("micromamba", "a custom channel beats a multichannel", "A/conda-forge", RIVALS),
    Case(BOTH, "a multichannel's member may be a name", "A/forge-copy", {".condarc": alias("A") + "custom_multichannels:\n  conda-forge: [forge-copy]\n"}),
    Case(BOTH, "defaults may stand for conda-forge", "B/cloud/conda-forge", {".condarc": "channels: [defaults]\ndefault_channels: ['%B/cloud/conda-forge/']\n"}),
    Case("conda", "a default channel gives its name a meaning", "B/conda-forge", {".condarc": alias("A") + "default_channels: ['%B/conda-forge']\n"}),
    Case(BOTH, "a channel is a URL", "B/conda-forge-remote", {".condarc": "channels: ['%B/conda-forge-remote']\nchannel_alias: %A\n"}),
    Case("conda", "a channel's URL has a platform", "B/conda-forge", {".condarc": "channels: ['%B/conda-forge/linux-64']\n"}),
    Case("conda", "variables with and without braces", "A/x/y/conda-forge", {".condarc": FORGE + "channel_alias: $SERVER/${SERVER_PATH}/$S\n"}, {"SERVER": "%A", "SERVER_PATH": "x", "S": "y"}),
    Case("conda", "a login from variables", "LOGIN/conda-forge", {".condarc": FORGE + "channel_alias: http://$WHO:$SECRET@%LOGIN_HOST\n"}, {"WHO": USER, "SECRET": PASSWORD}),
    Case(BOTH, "NETRC", "LOGIN/conda-forge", {".condarc": alias("LOGIN"), "logins": NETRC}, {"NETRC": "%HOME/logins"}),
    Case(BOTH, "an unknown CA", None, {".condarc": alias("TLS")}),
    Case("conda", "REQUESTS_CA_BUNDLE", "TLS/conda-forge", {".condarc": alias("TLS")}, {"REQUESTS_CA_BUNDLE": "%HOME/ca.pem", "CURL_CA_BUNDLE": "%OTHER_CA"}),
    Case("conda", "REQUESTS_CA_BUNDLE beats ssl_verify", "TLS/conda-forge", {".condarc": alias("TLS") + "ssl_verify: %OTHER_CA\n"}, {"REQUESTS_CA_BUNDLE": "%HOME/ca.pem"}),
    Case("micromamba", "ssl_verify beats REQUESTS_CA_BUNDLE", "TLS/conda-forge", {".condarc": alias("TLS") + "ssl_verify: %HOME/ca.pem\n"}, {"REQUESTS_CA_BUNDLE": "%OTHER_CA"}),
    Case("conda", "CONDA_SSL_VERIFY", "TLS/conda-forge", {".condarc": alias("TLS")}, {"CONDA_SSL_VERIFY": "%HOME/ca.pem"}),
    Case("micromamba", "MAMBA_SSL_VERIFY", "TLS/conda-forge", {".condarc": alias("TLS")}, {"MAMBA_SSL_VERIFY": "%HOME/ca.pem"}),
    Case("micromamba", "cacert_path", "TLS/conda-forge", {".condarc": alias("TLS") + "cacert_path: %HOME/ca.pem\n"}),
    Case("conda", "a folder of CAs under the setting's other name", "TLS/conda-forge", {".condarc": alias("TLS") + "verify_ssl: $HOME/cas\n"}),
    Case("conda", "a relative CA bundle", "TLS/conda-forge", {".condarc": alias("TLS") + "ssl_verify: ca.pem\n"}),
    Case("conda", "a client certificate", "MTLS/conda-forge", {".condarc": alias("MTLS") + "ssl_verify: %HOME/ca.pem\nclient_ssl_cert: $HOME/client.crt\nclient_ssl_cert_key: $HOME/client.key\n"}),
    Case(BOTH, "a proxy for one host", "PROXY/conda-forge", {".condarc": alias("A") + "proxy_servers:\n  http: %EMPTY\n  'http://127.0.0.1': %PROXY\n"}, {"no_proxy": ""}),
    Case("conda", "no_proxy does not overrule proxy_servers", "PROXY/conda-forge", {".condarc": alias("A") + "proxy_servers:\n  http: %PROXY\n"}),
    Case("micromamba", "no_proxy overrules proxy_servers", "A/conda-forge", {".condarc": alias("A") + "proxy_servers:\n  http: %PROXY\n"}),
    Case("conda", "HTTP_PROXY", "PROXY/conda-forge", {".condarc": alias("A")}, {"HTTP_PROXY": "%PROXY", "no_proxy": ""}),
    Case("conda", "offline", None, {".condarc": alias("A") + "offline: true\n"}),
]

PIP = [
    Case("pip", "a variable beats the files", "B/simple", pip("index-url = %A/simple"), {"PIP_INDEX_URL": "%B/simple"}),
    Case("pip", "the option's other name", "B/simple", pip("index-url = %A/simple"), {"PIP_PYPI_URL": "%B/simple"}),
    Case("pip", "the new user file beats the old", "A/simple", pip("index-url = %A/simple") | {".pip/pip.conf": "[global]\nindex-url = %B/simple\n"}),
    Case("pip", "a command's section beats a nearer global", "B/simple", pip("index-url = %A/simple") | {"etc/pip/pip.conf": "[download]\nindex-url = %B/simple\n"}, {"XDG_CONFIG_DIRS": "%HOME/etc"}),
    Case("pip", "PIP_CONFIG_FILE hides the user's", "B/simple", {".pip/pip.conf": "[download]\nindex-url = %A/simple\n", "own.conf": "[global]\nIndex_URL: %B/simple\n"}, {"PIP_CONFIG_FILE": "own.conf"}),
    Case("pip", "DEFAULT fills a section", "A/simple", {".pip/pip.conf": "[DEFAULT]\nindex-url = %A/simple\n[global]\ntimeout = 9\n"}),
    Case("pip", "an extra index", "B/simple", pip("index-url = %EMPTY/simple\nextra-index-url =\n    %EMPTY/other\n    # the wheels\n\n    %B/simple")),
    Case("pip", "indented settings", "B/simple", pip("  index-url = %EMPTY/simple\n  extra-index-url = %EMPTY/other\n    %B/simple")),
    Case("pip", "no index, and a folder", "disk", pip("index-url = %A/simple\nno-index = yes\nfind-links = ~/nothing ~/wheels")),
    Case("pip", "no index, and a page", "B/links", pip("index-url = %A/simple"), {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "%B/links/"}),
    Case("pip", "no index, and nothing else", None, pip("index-url = %A/simple\nno-index = true")),
    Case("pip", "a folder that lacks the wheel", "A/simple", pip("index-url = %A/simple\nfind-links = %HOME/nothing")),
    Case("pip", "a page of links on disk", "B/files", pip("no-index = on\nfind-links = %HOME/links.html") | {"links.html": links("%B/files/")}),
    Case("pip", "an index on disk", "disk", pip("index-url = file://%HOME/simple") | {f"simple/{PACKAGE}/index.html": links("../../wheels/")}),
    Case("pip", "a mail address as the user name", "LOGIN/simple", pip(f"index-url = {LOGIN}/simple")),
    Case("pip uv", "NETRC", "LOGIN/simple", {"logins": NETRC}, {"NETRC": "%HOME/logins", "PIP_INDEX_URL": "%LOGIN/simple", "UV_INDEX_URL": "%LOGIN/simple"}),
    Case("pip", "an unknown CA", None, pip("index-url = %TLS/simple")),
    Case("pip", "a tilde in cert", "TLS/simple", pip("index-url = %TLS/simple\ncert = ~/ca.pem")),
    Case("pip", "a folder in PIP_CERT", "TLS/simple", pip("index-url = %TLS/simple"), {"PIP_CERT": "~/cas"}),
    Case("pip", "REQUESTS_CA_BUNDLE beats cert", "TLS/simple", pip("index-url = %TLS/simple\ncert = %OTHER_CA"), {"REQUESTS_CA_BUNDLE": "%HOME/ca.pem"}),
    Case("pip", "CURL_CA_BUNDLE beats cert", "TLS/simple", pip("index-url = %TLS/simple\ncert = %OTHER_CA"), {"CURL_CA_BUNDLE": "%HOME/ca.pem"}),
    Case("pip", "a client certificate", "MTLS/simple", pip("index-url = %MTLS/simple\ncert = ~/ca.pem\nclient-cert = ~/client.pem")),
    Case("pip", "no_proxy does not overrule proxy", "PROXY/simple", pip("index-url = %A/simple\nproxy = %PROXY")),
    Case("pip uv", "HTTP_PROXY", "PROXY/simple", {}, {"HTTP_PROXY": "%PROXY", "no_proxy": "", "PIP_INDEX_URL": "%A/simple", "UV_INDEX_URL": "%A/simple"}),
    Case("pip", "a name with a port in no_proxy", "A/simple", pip("index-url = http://localhost:%A_PORT/simple"), {"http_proxy": "%PROXY", "no_proxy": "localhost:%A_PORT"}),
    Case("pip", "a number with a port in no_proxy", "PROXY/simple", pip("index-url = %A/simple"), {"http_proxy": "%PROXY", "no_proxy": "127.0.0.1:%A_PORT"}),
]

DEFAULT = "default = true"
MEMBERS = '[tool.uv.workspace]\nmembers = ["libs/*"]\nexclude = ["libs/own"]\n'
WORKSPACE = {
    "work/pyproject.toml": project(MEMBERS + index("A", DEFAULT, "tool.uv.index")),
    "work/libs/x/pyproject.toml": project('[tool.uv]\nindex-url = "%B/simple"', "x"),
    "work/libs/own/pyproject.toml": project('[tool.uv]\nindex-url = "%B/simple"', "own"),
}

UV = [
    Case("uv", "UV_DEFAULT_INDEX beats UV_INDEX_URL", "A/simple", {}, {"UV_DEFAULT_INDEX": "%A/simple", "UV_INDEX_URL": "%B/simple"}),
    Case("uv", "UV_INDEX_URL beats the files", "B/simple", uv(index("A", DEFAULT)), {"UV_INDEX_URL": "%B/simple"}),
    Case("uv", "UV_INDEX comes first", "B/simple", uv(index("A") + index("C", DEFAULT)), {"UV_INDEX": "%EMPTY/simple named=%B/simple"}),
    Case("uv", "UV_EXTRA_INDEX_URL", "B/simple", {}, {"UV_INDEX_URL": "%A/simple", "UV_EXTRA_INDEX_URL": "%B/simple"}),
    Case("uv", "the default is asked last", "B/simple", uv(index("A", DEFAULT) + index("B"))),
    Case("uv", "the older keys", "B/simple", uv('index-url = "%A/simple"\nextra-index-url = ["%EMPTY/simple", "%B/simple"]')),
    Case("uv", "the table for uv pip", "B/simple", uv('index-url = "%A/simple"\n[pip]\nindex-url = "%B/simple"')),
    Case("uv", "uv's file beats pip's system file", "B/simple", uv(index("B", DEFAULT)) | {"etc/pip/pip.conf": "[global]\nindex-url = %A/simple\n"}, {"XDG_CONFIG_DIRS": "%HOME/etc"}),
    Case("uv", "a system file", "B/simple", {"etc/uv/uv.toml": index("B", DEFAULT)}, {"XDG_CONFIG_DIRS": "%HOME/nothing:%HOME/etc"}),
    Case("uv", "a project above beats the user", "B/simple", uv(index("A", DEFAULT)) | {"work/pyproject.toml": project(index("B", DEFAULT, "tool.uv.index"))}, cwd="work/src"),
    Case("uv", "uv.toml hides pyproject.toml", "A/simple", {"work/uv.toml": index("A", DEFAULT), "work/pyproject.toml": project(index("B", "", "tool.uv.index"))}, cwd="work"),
    Case("uv", "a project without settings is passed", "A/simple", {"work/uv.toml": index("A", DEFAULT), "work/p/pyproject.toml": project("")}, cwd="work/p"),
    Case("uv", "a workspace's root decides", "A/simple", WORKSPACE, cwd="work/libs/x"),
    Case("uv", "but not for what it excludes", "B/simple", WORKSPACE, cwd="work/libs/own"),
    Case("uv", "UV_CONFIG_FILE hides the others", "B/simple", uv(index("A")) | {"own.toml": index("B", DEFAULT)}, {"UV_CONFIG_FILE": "own.toml"}),
    Case("uv", "UV_NO_CONFIG", "B/simple", uv(index("A")), {"UV_NO_CONFIG": "1", "UV_INDEX_URL": "%B/simple"}),
    Case("uv", "the first of a name counts", "C/simple", uv(index("A", 'name = "x"') + index("C", DEFAULT)), {"UV_INDEX": "x=%EMPTY/simple"}),
    Case("uv", "an explicit index is not searched", "B/simple", uv(index("A", 'name = "x"\nexplicit = true') + index("B", DEFAULT))),
    Case("uv", "a package is pinned to an index", "A/simple", {"work/pyproject.toml": project(f'dependencies = ["{PACKAGE}==1.0"]\n[tool.uv.sources]\n{PACKAGE} = [{{ index = "x" }}]\n' + index("B", DEFAULT, "tool.uv.index") + index("A", 'name = "x"\nexplicit = true', "tool.uv.index"))}, cwd="work"),
    Case("uv", "a flat index beside its file", "disk", uv('[[index]]\nurl = "../../wheels"\nformat = "flat"\ndefault = true')),
    Case("uv", "no index, and a page", "B/links", uv("no-index = true\n" + index("A", DEFAULT)), {"UV_FIND_LINKS": "%HOME/nothing,%B/links/"}),
    Case("uv", "an inline table over several lines", "A/simple", uv('index = [{\n  url = "%A/simple", # ours\n  default = true,\n}]')),
    Case("uv", "a named index's login", "LOGIN/simple", uv(index("LOGIN", 'name = "my-index"\n' + DEFAULT)), {"UV_INDEX_MY_INDEX_USERNAME": USER, "UV_INDEX_MY_INDEX_PASSWORD": PASSWORD}),
    Case("uv", "an unknown CA", None, uv(index("TLS", DEFAULT))),
    Case("uv", "a client certificate", "MTLS/simple", uv(index("MTLS", DEFAULT)), {"SSL_CERT_FILE": "%HOME/ca.pem", "SSL_CLIENT_CERT": "%HOME/client.pem"}),
    Case("uv", "SSL_CERT_DIR", "TLS/simple", uv(index("TLS", DEFAULT)), {"SSL_CERT_DIR": "%HOME/cas"}),
    Case("uv", "a proxy", "PROXY/simple", uv('http-proxy = "%PROXY"\n' + index("A", DEFAULT))),
    Case("uv", "a proxy's exception", "A/simple", uv('http-proxy = "%PROXY"\nno-proxy = ["127.0.0.1"]\n' + index("A", DEFAULT))),
    Case("uv", "offline", None, uv(index("A", DEFAULT)), {"UV_OFFLINE": "1"}),
]
# fmt: on


def each_case(**marks):
    """Gives a test every client and case, with a mark for the clients that are named."""
    cases = [
        pytest.param(client, case, id=f"{client}: {case.name}", marks=marks.get(client, ()))
        for case in CONDA + PIP + UV
        for client in case.clients.split()
    ]
    return pytest.mark.parametrize(("client", "case"), cases)
