"""Resuming, patience, mirrors, and real servers for HTTP/2 and proxies."""

import signal
import socket
import subprocess
import threading
import time

import pytest

TF = "tensorflow==2.4"
CUDNN = "cudnn-8.0.5.39-small_0.tar.bz2"


@pytest.fixture
def script(site, world, serve):
    """Answers the requests for cuDNN with the given functions in turn, and then properly."""
    body = (world.mirror / CUDNN).read_bytes()

    def start(*steps, ranges=True):
        steps, seen = list(steps), []

        def answer(request):
            seen.append(request.headers["Range"])
            offset = int(seen[-1][6:-1]) if seen[-1] and ranges else 0
            headers = (
                {"Content_Range": f"bytes {offset}-{len(body) - 1}/{len(body)}"} if offset else {}
            )

            def send(count=None):
                rest = body[offset:]
                request.reply(
                    rest[:count], 206 if offset else 200, Content_Length=len(rest), **headers
                )

            steps.pop(0)(request, send) if steps else send()

        site.env["GPUENV_MIRROR"] = serve(folder=world.mirror, routes={f"/{CUDNN}": answer}).url
        return seen

    return start


def cut(_, send):
    send(1000)


def status(code, **headers):
    return lambda request, _: request.reply(b"", code, **headers)


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_download_goes_on_within_the_run(site, script, ranges):
    seen = script(cut, cut, ranges=ranges)
    site.apply(TF)
    assert seen == [None, "bytes=1000-", "bytes=2000-" if ranges else "bytes=1000-"]


@pytest.mark.parametrize("spoiled", [False, True])
def test_a_killed_download_goes_on_in_the_next_run(site, script, spoiled):
    released = threading.Event()
    seen = script(lambda _, send: (send(1000), released.wait(60)))
    run = site.start("apply", TF, "-p", site.prefix, "--jobs", "1")
    while not (
        kept := [p for p in site.cache.glob("store/v1/partial/*") if p.stat().st_size == 1000]
    ):
        assert run.poll() is None
        time.sleep(0.01)
    run.send_signal(signal.SIGKILL)
    run.wait()
    released.set()
    if spoiled:
        kept[0].write_bytes(bytes(1000))
    site.apply(TF)
    assert seen == [None, "bytes=1000-"] + [None] * spoiled
    assert not list(site.cache.glob("store/v1/partial/*"))


def test_server_errors_are_waited_out(site, script):
    seen = script(status(500), status(503), cut, status(416))
    site.apply(TF)
    assert seen == [None, None, None, "bytes=1000-", None]


def test_retry_after_is_honoured(site, script):
    times = []

    def note(step):
        return lambda request, send: (times.append(time.monotonic()), step(request, send))

    script(note(status(429, Retry_After=1)), note(lambda _, send: send()))
    site.apply(TF)
    assert times[1] - times[0] >= 1


def test_a_stall_is_noticed(site, script):
    released = threading.Event()
    seen = script(lambda _, send: (send(1000), released.wait(600)))
    site.env["GPUENV_STALL_TIMEOUT"] = "1"
    site.apply(TF)
    released.set()
    assert seen[:2] == [None, "bytes=1000-"]


def test_the_next_mirror_is_tried(site, world, serve):
    down = serve()
    down.stop()
    mirrors = [
        down.url,
        serve().url,
        serve(
            folder=world.mirror, routes={f"/{CUDNN}": lambda request: request.reply(b"", 502)}
        ).url,
        serve(routes={f"/{CUDNN}": b"<html>"}).url,
        str(site.home),
        serve(folder=world.mirror).url,
    ]
    site.apply(TF, *[word for mirror in mirrors for word in ("--mirror", mirror)])
    site.json("status", "-p", site.prefix, "--deep")


@pytest.fixture
def daemon():
    running = []

    def start(command_for_port):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        running.append(subprocess.Popen(command_for_port(port), stdout=subprocess.DEVNULL))
        for _ in range(1000):
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    return port
            time.sleep(0.01)
        pytest.fail("the server did not start")

    yield start
    for process in running:
        process.kill()
        process.wait()


def test_http_2_over_tls_through_a_proxy_that_wants_a_password(site, world, daemon, certificate):
    """nghttpd speaks nothing but HTTP/2."""
    files = ["-a", "127.0.0.1", "-d", world.mirror]
    port = daemon(lambda port: ["/usr/sbin/nghttpd", *files, str(port), certificate, certificate])

    def tinyproxy(own_port):
        settings = f"Port {own_port}\nListen 127.0.0.1\nTimeout 60\nBasicAuth ann s3cret\nConnectPort {port}\n"
        (site.home / "proxy.conf").write_text(settings)
        return ["tinyproxy", "-d", "-c", site.home / "proxy.conf"]

    proxy = f"127.0.0.1:{daemon(tinyproxy)}"
    site.env.update(GPUENV_MIRROR=f"https://127.0.0.1:{port}", SSL_CERT_FILE=str(certificate))
    site.env["https_proxy"] = f"http://ann:wr0ng@{proxy}"
    code, text = site.error("apply", TF, "-p", site.prefix, exit=1)
    assert code == "access_denied" and "proxy" in text and "wr0ng" not in text
    site.env["https_proxy"] = f"http://ann:s3cret@{proxy}"
    site.apply(TF)


def test_a_broken_libcurl_stops_only_downloads(site, world, serve):
    (site.home / "libcurl.so.4").write_text("no library")
    site.env["LD_LIBRARY_PATH"] = str(site.home)
    server = serve(folder=world.mirror)
    report = site.apply("tensorflow==2.4", "--mirror", server.url, exit=1)
    assert report["error"]["code"] == "no_libcurl"
    assert site.apply("tensorflow==2.4", "--mirror", world.mirror)["changed"] is True
