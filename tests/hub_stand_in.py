"""A Hub on loopback, with the routes and reply fields that huggingface_hub's `hf_api.py`, `_commit_api.py`, `lfs.py`
and `file_download.py` read. Binary files go by Git LFS, as on the Hub.
"""

import base64
import hashlib
import json
import os
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "hf_stand_in"


def digest(files):
    return hashlib.sha1(repr(sorted(files.items())).encode()).hexdigest()


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.private, self.blobs, self.fetched = {}, {}, {}, []

    def environment(self, home, token=TOKEN):
        """For a client's process."""
        own = {"HF_ENDPOINT": self.url, "HF_HOME": str(home), "HF_TOKEN": token, "HF_HUB_DISABLE_XET": "1"}
        others = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        return others | own | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, content, headers = self.route(self.path.partition("?")[0])
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def route(self, path):
        hub, known = self.server, self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if path.startswith("/blobs/"):
            hub.blobs[path.rpartition("/")[2]] = self.body
            return 200, b"", {}
        if self.command in ("POST", "PUT") and not known:
            return 401, {"error": "Invalid username or password."}, {}
        if path == "/api/validate-yaml":
            return 200, {}, {}
        if path == "/api/repos/create":
            asked = json.loads(self.body)
            name = f"{asked['organization']}/{asked['name']}"
            status = 409 if name in hub.repositories else 200
            hub.repositories.setdefault(name, {})
            hub.private.setdefault(name, asked["visibility"] == "private")
            return status, {"url": f"{hub.url}/{name}"}, {}
        name, rest = re.fullmatch(r"(?:/api/models)?/([\w-]+/[\w-]+)?(.*)", path).groups()
        if name not in hub.repositories or (hub.private[name] and not known):
            return 401, {"error": "Repository not found"}, {"X-Error-Code": "RepoNotFound"}
        return self.in_repository(name, hub.repositories[name], rest)

    def in_repository(self, name, files, rest):
        hub = self.server
        if rest.startswith("/resolve/"):
            file, headers = rest.split("/", 3)[3], {"X-Repo-Commit": digest(files)}
            if file not in files:
                return 404, b"", headers | {"X-Error-Code": "EntryNotFound"}
            hub.fetched += [file] * (self.command == "GET")
            return 200, files[file], headers | {"ETag": f'"{hashlib.sha256(files[file]).hexdigest()}"'}
        if rest == "/settings":
            hub.private[name] = json.loads(self.body)["visibility"] == "private"
        elif rest.startswith("/preupload/"):
            paths = [file["path"] for file in json.loads(self.body)["files"]]
            modes = {path: "lfs" if path.endswith((".onnx", ".mp4")) else "regular" for path in paths}
            return 200, {"files": [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in modes.items()]}, {}
        elif rest.endswith("/objects/batch"):
            objects = json.loads(self.body)["objects"]
            for each in objects:
                each["actions"] = {"upload": {"href": f"{hub.url}/blobs/{each['oid']}"}}
            return 200, {"objects": objects}, {}
        elif rest.startswith("/commit/"):
            for line in map(json.loads, self.body.splitlines()):
                kind, value = line["key"], line["value"]
                if kind == "deletedFile":
                    del files[value["path"]]
                elif kind != "header":
                    files[value["path"]] = (
                        base64.b64decode(value["content"]) if kind == "file" else hub.blobs[value["oid"]]
                    )
            return 200, {"commitOid": digest(files), "commitUrl": f"{hub.url}/{name}/commit/{digest(files)}"}, {}
        siblings = [{"rfilename": file} for file in files]
        return 200, {"id": name, "private": hub.private[name], "sha": digest(files), "siblings": siblings}, {}
