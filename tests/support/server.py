"""A real HTTP server on loopback whose answers a test can set."""

import http.server
import ssl
import threading
import urllib.parse


class Server:
    """`routes` maps a path to bytes or to a function of the request; other paths come from `folder`
    by their last element. With `client_ca`, a client must show a certificate of that CA's."""

    def __init__(
        self, folder=None, routes=None, authorization=None, certificate=None, client_ca=None
    ):
        self.routes = routes or {}
        self.requests = []
        self.tunnels = []
        outer = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def reply(self, body, status=200, **headers):
                """A header whose value is None is left out."""
                self.send_response(status)
                for name, value in ({"Content_Length": len(body)} | headers).items():
                    if value is not None:
                        self.send_header(name.replace("_", "-"), str(value))
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(body)

            @property
            def offset(self):
                return int((self.headers["Range"] or "bytes=0-")[6:].split("-")[0])

            def reply_range(self, whole, start, end=None, **headers):
                body = whole[start:end]
                span = f"bytes {start}-{start + len(body) - 1}/{len(whole)}"
                self.reply(body, 206, Content_Range=span, **headers)

            def do_GET(self):
                path = urllib.parse.unquote(urllib.parse.urlsplit(self.path).path)
                outer.requests.append((path, self.headers))
                file = folder / path.rsplit("/", 1)[1] if folder else None
                route = outer.routes.get(path)
                if authorization and self.headers["Authorization"] != authorization:
                    self.reply(b"", 401, WWW_Authenticate="Basic")
                elif route is not None:
                    route(self) if callable(route) else self.reply(route)
                elif file and file.is_file():
                    self.reply(file.read_bytes())
                else:
                    self.reply(b"", 404)

            do_HEAD = do_GET

            def do_CONNECT(self):
                """As a proxy, it leads nowhere."""
                outer.tunnels.append(self.path)
                self.reply(b"", 403)

            def log_message(self, *_):
                pass

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.handle_error = lambda *_: None
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            if client_ca:
                context.verify_mode = ssl.CERT_REQUIRED
                context.load_verify_locations(client_ca)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def paths(self):
        return sorted(path for path, _ in self.requests)

    def stop(self):
        self.server.shutdown()
        self.server.server_close()
