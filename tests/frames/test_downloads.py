"""A table from a server that this test starts."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import weald

pytest.importorskip("aiohttp")
BODY = b"id,y\n" + b"a,1\n" * 50


class Handler(BaseHTTPRequestHandler):
    """The path is the status to give, or `cut` for half of the body."""

    def do_GET(self):
        name = self.path[1:]
        self.send_response(int(name) if name.isdigit() else 200 if name == "cut" else 404)
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(BODY[:101] if name == "cut" else BODY)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def address():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_whole_download_is_read(address):
    assert weald.read_frame(f"{address}/200").shape == (50, 2)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("403", "answered 403 Forbidden"),
        ("404", "answered 404"),
        ("503", "answered 503.*later"),
        ("cut", "cut short"),
    ],
)
def test_a_failed_download_gives_its_cause(address, name, cause):
    with pytest.raises(weald.InputError, match=f"/{name}: .*{cause}"):
        weald.read_frame(f"{address}/{name}")
