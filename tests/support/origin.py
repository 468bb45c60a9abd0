"""A web server for photos, with paths that fail in the ways that real ones do."""

import threading
from collections import Counter
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REDIRECTS = {"/photos/moved": "/photos/a.jpg", "/photos/out": "/private", "/photos/loop": "/photos/loop"}
STATUSES = {"/photos/none": 404, "/photos/denied": 403, "/photos/down": 503}
# What comes before the bytes that drip.
DRIPS = {"/photos/drip": b"HTTP/1.1 200 OK\r\nx-slow: ", "/photos/trickle": b"HTTP/1.0 200 OK\r\n\r\n"}


@contextmanager
def serving(handler, tls=None):
    """Gives the address of a server that runs until the block ends."""
    kind = type("Server", (ThreadingHTTPServer,), {"request_queue_size": 256})
    quiet = type("Handler", (handler,), {"log_message": lambda *_: None})
    with kind(("127.0.0.1", 0), quiet) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def photo_origin(photo=b"photo"):
    """Gives its address, how often each path was asked for, and an event which mends the paths that fail."""
    asked, mended = Counter(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            asked[path] += 1
            if path in DRIPS and not mended.is_set():
                with suppress(OSError):
                    self.wfile.write(DRIPS[path])
                    while not mended.wait(0.3):
                        self.wfile.write(b"x")
                return
            status = 200 if mended.is_set() else STATUSES.get(path, 200)
            flaky = path == "/photos/flaky" and asked[path] < 3
            self.send_response(302 if path in REDIRECTS else 503 if flaky else status)
            self.send_header("location", REDIRECTS.get(path, ""))
            self.send_header("content-length", {"/photos/huge": 2**40, "/photos/cut": 50}.get(path, len(photo)))
            self.end_headers()
            self.wfile.write(photo)

    with serving(Handler) as url:
        try:
            yield url, asked, mended
        finally:
            mended.set()
