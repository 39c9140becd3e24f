"""A download server on loopback that honours ranges, and can cut, throttle and redirect."""

import hashlib
import mimetypes
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote, urlsplit


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        file = self.server.folder / unquote(urlsplit(self.path).path).lstrip("/")
        self.server.requests.append((self.path, self.headers["Range"]))
        time.sleep(self.server.delay)
        if answer := self.server.first_answers and self.server.first_answers.pop(0):
            self._answer_without_the_file(*answer)
            return
        file = file / "index.html" if file.is_dir() else file
        if not file.is_file():
            self.send_error(404)
            return
        body = file.read_bytes()
        tag = f'"{hashlib.sha256(body).hexdigest()}"'
        resumes = self.headers["Range"] and self.headers["If-Range"] in (None, tag)
        resumes = resumes and self.server.honours_ranges
        start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-")) if resumes else 0
        if resumes and start >= len(body):
            self.send_error(416)
            return
        self.send_response(206 if resumes else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Type", mimetypes.guess_type(file)[0] or "application/data")
        self.send_header("Content-Length", str(len(body) - start))
        self.end_headers()
        self.wfile.write(body[start:][: self.server.cut_after])

    def _answer_without_the_file(self, status, headers):
        if status:
            self.send_response(status)
            for name, text in headers.items():
                self.send_header(name, text)
            self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serve(folder):
    """Yields a server with `url` and `requests` (path, range).

    A test may set `cut_after` (bytes), `delay` (seconds), `honours_ranges` and `first_answers`:
    for each request in turn (status, headers), with status 0 to hang up, or None for the file.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.folder, server.requests, server.cut_after = folder, [], None
        server.delay, server.honours_ranges, server.first_answers = 0, True, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
