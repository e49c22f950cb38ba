"""A local file server that serves ranges, and can be told to misbehave."""

import hashlib
import http.server
import threading
from contextlib import contextmanager


class Handler(http.server.BaseHTTPRequestHandler):
    """Each GET takes the next of the server's `faults`: a status, "cut", "page", "no ranges", or None."""

    def do_HEAD(self):
        self.answer(None)

    def do_GET(self):
        self.server.seen.append(self.headers)
        self.wfile.write(self.answer(self.server.faults.pop(0) if self.server.faults else None))

    def answer(self, fault):
        file, start = self.server.folder / self.path.rpartition("/")[2], 0
        content = file.read_bytes() if file.is_file() else b""
        if fault != "no ranges":
            start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))
        status = 404 if not file.is_file() else 200 if not start else 206 if start < len(content) else 416
        self.send_response(fault if isinstance(fault, int) else status)
        self.send_header("Content-Type", "text/html" if fault == "page" else "application/octet-stream")
        self.send_header("Content-Length", len(content[start:]))
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        return content[start : (start + len(content)) // 2 if fault == "cut" else None]

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.faults, server.seen = folder, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
