"""A small Hugging Face Hub on 127.0.0.1, for the real client to talk to from a subprocess.

with LocalHub(tmp_path) as hub:
    subprocess.run([...], env=hub.env)
    hub.repos["someone/model"].files
"""

import base64
import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit

USER = "someone"
TOKEN = "hf_dummy_token_for_the_local_hub"


def blob_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def is_private(request):
    return bool(request.get("private")) or request.get("visibility") == "private"


@dataclass
class Repo:
    files: dict[str, bytes] = field(default_factory=dict)
    private: bool = False
    kind: str = "model"
    gated: bool = False
    history: list[Repo] = field(default_factory=list)  # what it held before each commit

    def at(self, revision):
        for version in (self, *self.history):
            if revision in ("main", "", None, version.sha):
                return version
        raise _Refusal(404, "Invalid rev id", "RevisionNotFound")

    @property
    def sha(self):
        """Follows the files, so a test may change them directly."""
        return blob_id(repr(sorted((name, blob_id(data)) for name, data in self.files.items())).encode())

    def tree(self):
        folders = {str(folder) for name in self.files for folder in PurePosixPath(name).parents} - {"."}
        return [{"type": "directory", "path": name, "oid": self.sha} for name in sorted(folders)] + [
            {"type": "file", "path": name, "oid": blob_id(data), "size": len(data)}
            for name, data in self.files.items()
        ]


class LocalHub:
    def __init__(self, tmp_dir):
        self.repos: dict[str, Repo] = {}
        self.refuse_token = False  # 401 wherever a token is needed
        self.refuse_rights = False  # 403 on creating and writing
        self.fail_commits = None  # a status and a message
        self.failure = None  # the answer to every request: a status and a message, or "hang up"
        self._home = Path(tmp_dir) / "hf_home"

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    @property
    def env(self):
        """A whole environment for a subprocess, with none of the caller's Hub settings."""
        replaced = re.compile(r"(HF|HUGGING_?FACE|TRANSFORMERS)_|\w+_proxy$", re.IGNORECASE)
        return {name: value for name, value in os.environ.items() if not replaced.match(name)} | {
            "HF_ENDPOINT": self.url,
            "HF_TOKEN": TOKEN,
            "HF_HOME": str(self._home),
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "DISABLE_SAFETENSORS_CONVERSION": "1",
            # Requests for other hosts, such as the data set viewer, end here with an error.
            "http_proxy": self.url,
            "https_proxy": self.url,
            "no_proxy": "127.0.0.1",
        }

    def add_dataset(self, repo_id, files, private=False):
        self.repos[repo_id] = Repo(dict(files), private, "dataset")


class User:
    """A Python process that talks to a local Hub. One serves many tests, as its imports take seconds."""

    PROGRAM = """
import json, sys, time, traceback
time.sleep = lambda seconds: None  # the client waits between retries
answers, sys.stdout = sys.stdout, sys.stderr
for line in sys.stdin:
    try:
        exec(json.loads(line))
        answer = None
    except Exception as error:
        answer = str(error) if type(error).__name__ == "InputError" else [traceback.format_exc()]
    print(json.dumps(answer), file=answers, flush=True)
"""

    def __init__(self, env, cwd):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(
            [sys.executable, "-c", self.PROGRAM], env=env, cwd=cwd, text=True, **pipes
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.communicate()

    def run(self, code):
        """The message of the `InputError` that `code` raises, or `None`."""
        print(json.dumps(code), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        assert not isinstance(answer, list), answer[0]
        return answer


class _Refusal(Exception):
    """Its arguments are a status, a message and, optionally, the Hub's error code and a commit."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.hub, url = self.server.hub, urlsplit(self.path)
        self.query = {name: values[0].lower() for name, values in parse_qs(url.query).items()}
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.signed_in = self.headers.get("Authorization") == f"Bearer {TOKEN}" and not self.hub.refuse_token
        if self.hub.failure == "hang up":
            return
        try:
            if self.hub.failure:
                raise _Refusal(*self.hub.failure)
            self.route(unquote(url.path))
        except _Refusal as refusal:
            self.refuse(*refusal.args)

    do_HEAD = do_POST = do_PUT = do_GET

    def do_CONNECT(self):
        self.refuse(407, "The local Hub is no proxy")

    def route(self, path):
        if path == "/api/whoami-v2":
            self.require_token()
            token = {"displayName": "test", "role": "read" if self.hub.refuse_rights else "write"}
            auth = {"type": "access_token", "accessToken": token}
            self.reply({"type": "user", "name": USER, "orgs": [], "auth": auth})
        elif path == "/api/validate-yaml":
            self.reply({})
        elif path == "/api/repos/create":
            self.create(json.loads(self.body))
        elif match := re.fullmatch(r"/api/(model|dataset)s/([^/]+/[^/]+)(?:/([\w-]+)/?([^/]*)/?(.*))?", path):
            kind, repo_id, action, revision, folder = match.groups()
            repo = self.find(repo_id, kind)
            self.act(action, repo_id, repo if action == "auth-check" else repo.at(revision), folder)
        elif match := re.fullmatch(r"/(datasets/)?([^/]+/[^/]+)/resolve/([^/]+)/(.+)", path):
            repo = self.find(match[2], "dataset" if match[1] else "model")
            if repo.gated:
                raise _Refusal(403, "You are not in the authorized list", "GatedRepo")
            self.download(repo.at(match[3]), match[4])
        else:
            raise _Refusal(404, f"The local Hub does not serve {path}")

    def act(self, action, repo_id, repo, folder):
        if action in (None, "revision"):
            siblings = [{"rfilename": name} for name in repo.files]
            self.reply({"id": repo_id, "sha": repo.sha, "private": repo.private, "siblings": siblings})
        elif action == "auth-check":
            if self.path.endswith("/write"):
                self.require_rights()
            self.reply({})
        elif action == "tree":
            self.list_folder(repo, folder)
        elif action == "paths-info":
            paths = parse_qs(self.body.decode()).get("paths", [])
            self.reply([entry for entry in repo.tree() if entry["path"] in paths])
        elif action == "preupload":
            self.require_rights()
            self.preupload(repo, json.loads(self.body))
        elif action == "commit":
            self.commit(repo_id, repo)
        elif action == "commits":
            commit = {"authors": [], "date": "2020-01-01T00:00:00.000Z", "title": "", "message": ""}
            self.reply([{"id": version.sha, **commit} for version in (repo, *reversed(repo.history))])
        elif action == "refs":
            main = {"name": "main", "ref": "refs/heads/main", "targetCommit": repo.sha}
            self.reply({"branches": [main], "converts": [], "tags": [], "pullRequests": []})
        elif action == "settings":
            self.require_rights()
            repo.private = is_private(json.loads(self.body))
            self.reply({})
        else:
            raise _Refusal(404, f"The local Hub does not serve {action}")

    def create(self, request):
        self.require_rights()
        repo_id, kind = (
            f"{request.get('organization') or USER}/{request['name']}",
            request.get("type") or "model",
        )
        url = f"{self.hub.url}/{'datasets/' if kind == 'dataset' else ''}{repo_id}"
        if repo_id in self.hub.repos:
            self.reply({"error": "You already created this repository", "url": url}, 409)
        else:
            self.hub.repos[repo_id] = Repo({}, is_private(request), kind)
            self.reply({"url": url})

    def preupload(self, repo, request):
        """The Hub goes by the .gitignore of the upload, or else by the one that it holds."""
        ignored = request.get("gitIgnore", repo.files.get(".gitignore", b"").decode()).split()
        files = [
            {"path": str(path), "uploadMode": "regular", "shouldIgnore": any(map(path.match, ignored))}
            for path in (PurePosixPath(file["path"]) for file in request["files"])
        ]
        self.reply({"files": files})

    def commit(self, repo_id, repo):
        self.require_rights()
        if self.hub.fail_commits:
            raise _Refusal(*self.hub.fail_commits)
        header, *operations = map(json.loads, self.body.splitlines())
        if header["value"].get("parentCommit", repo.sha) != repo.sha:
            raise _Refusal(412, "A commit has happened since")
        repo.history.append(Repo(dict(repo.files), repo.private, repo.kind))
        for operation in operations:
            if operation["key"] == "file":
                repo.files[operation["value"]["path"]] = base64.b64decode(operation["value"]["content"])
            elif operation["key"] == "deletedFile":
                del repo.files[operation["value"]["path"]]
        self.reply({"commitOid": repo.sha, "commitUrl": f"{self.hub.url}/{repo_id}/commit/{repo.sha}"})

    def list_folder(self, repo, folder):
        inside = [
            entry for entry in repo.tree() if PurePosixPath(folder) in PurePosixPath(entry["path"]).parents
        ]
        if folder and not inside:
            raise _Refusal(404, "Entry not found", "EntryNotFound")
        if self.query.get("recursive") != "true":
            inside = [entry for entry in inside if entry["path"].rpartition("/")[0] == folder]
        self.reply(inside)

    def download(self, repo, name):
        if name not in repo.files:
            raise _Refusal(404, "Entry not found", "EntryNotFound", repo.sha)
        content = repo.files[name]
        self.reply(content, headers={"ETag": f'"{blob_id(content)}"', "X-Repo-Commit": repo.sha})

    def find(self, repo_id, kind):
        repo = self.hub.repos.get(repo_id)
        if repo is None or repo.kind != kind or (repo.private and not self.signed_in):
            raise _Refusal(404 if self.signed_in else 401, "Repository not found", "RepoNotFound")
        return repo

    def require_token(self):
        if not self.signed_in:
            raise _Refusal(401, "Invalid credentials in Authorization header")

    def require_rights(self):
        self.require_token()
        if self.hub.refuse_rights:
            raise _Refusal(403, "You don't have the rights to write under this namespace")

    def refuse(self, status, message, code=None, commit=None):
        headers = {"X-Error-Message": message, "X-Error-Code": code, "X-Repo-Commit": commit}
        self.reply({"error": message}, status, headers)

    def reply(self, content, status=200, headers=None):
        if not isinstance(content, bytes):
            content, headers = (
                json.dumps(content).encode(),
                {"Content-Type": "application/json", **(headers or {})},
            )
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass
