"""A stand-in for the Hugging Face hub on localhost, which keeps large files on a second server."""

import contextlib
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "c0" * 20


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        self.server.requests.append((self.command, self.path, self.headers["Authorization"]))
        status, headers, body = self.server.answer(self.path)
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            with contextlib.suppress(ConnectionError):
                self.wfile.write(self.server.send(body))

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.requests = answer, []
        self.send = lambda body: body  # a test may spoil or delay it
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class Hub:
    """`files` are the model `name`'s. `headers` replace those that describe them."""

    def __init__(self, name, files):
        self.name, self.files, self.headers, self.status = name, files, {}, None
        self.front = Server(self.describe)
        self.store = Server(lambda path: (200, {}, self.files[path[1:]]))

    def describe(self, path):
        name = path.split("/")[-1]
        if self.status or self.name not in path:
            return self.status or 401, {}, b""
        if path.startswith("/api/resolve-cache/"):
            return 200, {}, self.files[name]
        headers = {"X-Repo-Commit": COMMIT}
        if name not in self.files:
            return 404, headers | {"X-Error-Code": "EntryNotFound"}, b""
        body = self.files[name]
        if name.endswith(".json"):
            etag = hashlib.sha1(b"blob %d\0%b" % (len(body), body)).hexdigest()
            headers["Location"] = f"/api/resolve-cache/{self.name}/{name}"
        else:
            etag = hashlib.sha256(body).hexdigest()
            headers |= {"Location": f"{self.store.url}/{name}", "X-Linked-Size": len(body)}
        return 302, headers | {"X-Linked-Etag": f'"{etag}"'} | self.headers, b"moved"

    def close(self):
        self.front.close()
        self.store.close()
