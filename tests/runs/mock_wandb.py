"""As much of the W&B service as its real client needs, on 127.0.0.1. It keeps every request."""

import contextlib
import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Service(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.history, self.summary, self.run = [], [], "{}", None

    def logged(self, name):
        return [row[name] for row in map(json.loads, self.history) if name in row]

    def stream(self, files):
        """A row takes the place of any that has the same `_step`. The real service is assumed to do so."""
        if lines := files.get("wandb-history.jsonl"):
            self.history = list({json.loads(line)["_step"]: line for line in self.history + lines["content"]}.values())
        if lines := files.get("wandb-summary.json"):
            self.summary = lines["content"][-1]
        return {"exitcode": None, "limits": {}}

    def query(self, text, variables):
        if "upsertBucket(" in text:
            project = {"name": "mario", "entity": {"name": "lab"}}
            self.run = {"id": "1", "name": variables.get("name"), "displayName": "run", "project": project}
            return {"upsertBucket": {"bucket": self.run | {"historyLineCount": len(self.history)}}}
        if "RunResumeStatus" in text:
            stored = {"historyLineCount": len(self.history), "eventsLineCount": 0, "logLineCount": 0}
            stored |= {"historyTail": json.dumps(self.history[-1:]), "eventsTail": "[]", "summaryMetrics": self.summary}
            stored |= {"config": "{}", "wandbConfig": '{"t": {}}'}
            return {"model": {"bucket": self.run and self.run | stored}}
        if "createRunFiles(" in text:
            files = [{"name": name, "uploadUrl": f"{self.url}/upload/{name}"} for name in variables["files"]]
            return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files}}
        return {"viewer": {"id": "1", "entity": "lab", "username": "lab", "flags": '{"code_saving_enabled": true}'}}


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        self.server.requests.append((self.path, f"{self.headers}{body.decode(errors='replace')}"))
        reply = {}
        if self.path == "/graphql":
            asked = json.loads(body)
            reply = {"data": self.server.query(asked["query"], asked.get("variables") or {})}
        elif self.path.endswith("/file_stream"):
            reply = self.server.stream(json.loads(body).get("files") or {})
        self.send_response(200 if self.path.startswith("/") else 403)  # as a proxy, it passes nothing on
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PUT = do_CONNECT = answer

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving():
    with Service() as service:
        threading.Thread(target=service.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield service
        finally:
            service.shutdown()
