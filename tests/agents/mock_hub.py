"""As much of the Hugging Face Hub as publishing and loading use, on 127.0.0.1."""

import base64
import contextlib
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "not-a-real-token"


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=None, headers=None):
        content = body if isinstance(body, bytes) else json.dumps(body or {}).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(content)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def do_GET(self):
        hub = self.server
        if self.path == "/api/whoami-v2":
            self.answer(200 if self.headers["Authorization"] == f"Bearer {TOKEN}" else 401, {"name": "me"})
        elif (repo := self.path.removeprefix("/api/models/")) in hub.files:
            self.answer(200, {"id": repo, "private": hub.private[repo]})
        elif (asked := re.fullmatch("/(.+)/resolve/[^/]+/(.+)", self.path)) and asked[1] in hub.files:
            hub.fetched.add(asked[2])
            digest = hashlib.sha1(content := hub.files[asked[1]][asked[2]]).hexdigest()
            self.answer(200, content, {"ETag": f'"{digest}"', "X-Repo-Commit": digest})
        else:
            self.answer(404, headers={"X-Error-Code": "RepoNotFound"})

    do_HEAD = do_GET

    def do_POST(self):
        hub, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/api/repos/create":
            asked = json.loads(body)
            repo = f"{asked['organization']}/{asked['name']}"
            status = 409 if repo in hub.files else 200
            hub.files.setdefault(repo, {})
            chosen = asked["visibility"] == "private" if "visibility" in asked else asked.get("private")
            hub.private.setdefault(repo, asked["organization"] == "firm" if chosen is None else chosen)  # its default
            self.answer(status, {"url": f"{hub.address}/{repo}"})
        elif "/preupload/" in self.path:
            how = {"uploadMode": "regular", "shouldIgnore": False}
            self.answer(200, {"files": [{"path": file["path"]} | how for file in json.loads(body)["files"]]})
        elif asked := re.fullmatch("/api/models/(.+)/commit/main", self.path):
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    hub.files[asked[1]][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            self.answer(200, {"commitUrl": f"{hub.address}/{asked[1]}/commit/{'0' * 40}", "commitOid": "0" * 40})
        else:
            self.answer(200 if self.path == "/api/validate-yaml" else 404)


@contextlib.contextmanager
def mock_hub():
    """Gives the server. Its `files` has each repository's files by name."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as hub:
        hub.address, hub.files, hub.private, hub.fetched = f"http://127.0.0.1:{hub.server_port}", {}, {}, set()
        threading.Thread(target=hub.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
