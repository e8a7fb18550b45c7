"""A tiny model server, and clients that never try twice."""

import http.client
import json
import threading
from contextlib import closing
from urllib.parse import urlsplit

import yarnml

SERVER = """
import json, os, pathlib, sys, time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

weights = pathlib.Path(os.environ["YARNML_MODEL"], "weights").read_text() if "YARNML_MODEL" in os.environ else None
if weights == "broken":
    sys.exit("cannot read these weights")

class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        time.sleep(float(self.path.partition("?")[2] or 0))
        if gate := self.headers["X-Gate"]:
            pathlib.Path(gate, "arrived").touch()
            while not pathlib.Path(gate, "go").exists():
                time.sleep(0.05)
        said = {"weights": weights, "version": os.environ.get("YARNML_MODEL_VERSION"), "pid": os.getpid()}
        body = json.dumps(said | {"cluster": json.loads(os.environ["YARNML_CLUSTER"])}).encode()
        self.send_response(200 if self.headers["X-Token"] == os.environ.get("TOKEN") else 401)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass

ThreadingHTTPServer.request_queue_size = 64
ThreadingHTTPServer(("127.0.0.1", int(os.environ["YARNML_PORT"])), Handler).serve_forever()
"""


def service(**keys):
    """A spec's keys."""
    role = {"kind": "service", "instances": 2, "health": {"path": "/health"}, **keys}
    return {"command": ["python", "-c", SERVER], "roles": {"serve": role}}


def publish(folder, weights):
    with yarnml.models.publish(folder) as version:
        (version / "weights").write_text(weights)


def replicas(status):
    return status["services"]["serve"]["replicas"]


def ask(url, path="/", body=None, headers=None):
    """The status, and the answer if there is one."""
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)) as connection:
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers or {})
        response = connection.getresponse()
        return response.status, json.loads(response.read()) if response.status == 200 else None


class Hammer:
    """Asks each address from threads of its own for as long as the block lasts. Any failure fails the test."""

    def __init__(self, urls, **request):
        self.answers, self._failures, self._request, self._done = [], [], request, threading.Event()
        self._threads = [threading.Thread(target=self._ask, args=[url]) for url in urls for _ in range(2)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        for thread in self._threads:
            thread.join()
        assert self._failures == []

    def _ask(self, url):
        while not self._done.is_set() and not self._failures:
            try:
                status, answer = ask(url, **self._request)
            except (OSError, http.client.HTTPException, ValueError) as error:
                status, answer = error, None
            self.answers.append(answer) if status == 200 else self._failures.append((url, status))
