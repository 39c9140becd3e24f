"""A Hugging Face Hub on loopback."""

import hashlib
import json
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

COMMIT = "c0" * 20


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        hub = self.server
        hub.on_request(self)
        status, headers = hub.first_answers.pop(0) if hub.first_answers else (200, {})
        listing = re.fullmatch(r"/api/models/(.+)/revision/.+", self.path)
        file = re.fullmatch(r"/(.+)/resolve/\w+/(.+)", self.path)
        files, body = hub.repositories.get((listing or file)[1]), b""
        if files is None:
            status = 404
        elif listing:
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": listing[1], "sha": COMMIT, "siblings": siblings}).encode()
        else:
            body = files[file[2]]
        self.send_response(status)
        tag = f'"{hashlib.sha256(body).hexdigest()}"'
        usual = {"ETag": tag, "X-Repo-Commit": COMMIT, "Content-Length": str(len(body))}
        for name, text in (usual | headers).items():
            self.send_header(name, text)
        self.end_headers()
        return body

    def log_message(self, *_):
        pass


@contextmanager
def serve_hub():
    """A test sets `repositories` (id, name, bytes), `first_answers` and `on_request`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as hub:
        hub.repositories, hub.first_answers, hub.on_request = {}, [], lambda _: None
        hub.url = f"http://127.0.0.1:{hub.server_port}"
        Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
