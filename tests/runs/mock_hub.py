"""A Hub in memory, which answers huggingface_hub's own requests. No socket is opened."""

import base64
import hashlib
import json
import re
from pathlib import Path
from urllib.parse import parse_qs, unquote

import httpx2

REPO = r"(?P<repo>[\w.-]+/[\w.-]+)"


def _sha1(content):
    return hashlib.sha1(content).hexdigest()


class MockHub:
    """`repos` has each repository's files by name, and `private` the names of the private ones.

    While `refuses_commits`, uploads fail. While there is an `outage`, it is called in place of an answer.
    """

    def __init__(self):
        self.repos = {}
        self.private = set()
        self.refuses_commits = False
        self.outage = None
        self.requests = []

    def client(self):
        return httpx2.Client(transport=httpx2.MockTransport(self.answer), follow_redirects=True)

    def add(self, repo, folder):
        """Make a repository of the files in `folder`, and return its name."""
        files = [path for path in Path(folder).rglob("*") if path.is_file()]
        self.repos[repo] = {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
        return repo

    def revision(self, repo):
        return _sha1(b"\0".join(name.encode() + content for name, content in sorted(self.repos[repo].items())))

    def answer(self, request):
        self.requests.append(f"{request.method} {request.url.path}")
        if self.outage:
            return self.outage(request)
        routes = {
            "/api/whoami-v2": lambda request: httpx2.Response(200, json={"name": "user"}),
            "/api/repos/create": self.create,
            "/api/validate-yaml": lambda request: httpx2.Response(200, json={}),
            f"/api/models/{REPO}/preupload/.+": self.preupload,
            f"/api/models/{REPO}/commit/.+": self.commit,
            f"/api/datasets/{REPO}/paths-info/.+": self.paths_info,
            f"/api/(models|datasets)/{REPO}/tree/[^/]+/?(?P<folder>.*)": self.tree,
            f"/api/(models|datasets)/{REPO}(/revision/.+)?": self.info,
            f"(/datasets)?/{REPO}/resolve/[^/]+/(?P<name>.+)": self.download,
        }
        for pattern, route in routes.items():
            if found := re.fullmatch(pattern, unquote(request.url.path)):
                if "repo" in found.groupdict() and found["repo"] not in self.repos:
                    return httpx2.Response(404, headers={"X-Error-Code": "RepoNotFound"})
                return route(request, **found.groupdict())
        return httpx2.Response(404)

    def create(self, request):
        wanted = json.loads(request.read())
        repo = f"{wanted.get('organization') or 'user'}/{wanted['name']}"
        if repo not in self.repos and (wanted.get("private") or wanted.get("visibility") == "private"):
            self.private.add(repo)
        self.repos.setdefault(repo, {".gitattributes": b""})
        return httpx2.Response(200, json={"url": f"{request.url.scheme}://{request.url.host}/{repo}"})

    def preupload(self, request, repo):
        files = json.loads(request.read())["files"]
        modes = [{"path": file["path"], "uploadMode": "regular", "shouldIgnore": False} for file in files]
        return httpx2.Response(200, json={"files": modes})

    def commit(self, request, repo):
        if self.refuses_commits:
            return httpx2.Response(403, json={"error": "The quota is used up."})
        for line in map(json.loads, request.read().splitlines()):
            if line["key"] == "file":
                self.repos[repo][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del self.repos[repo][line["value"]["path"]]
        url = f"{request.url.scheme}://{request.url.host}/{repo}/commit/{self.revision(repo)}"
        return httpx2.Response(200, json={"commitUrl": url, "commitOid": self.revision(repo)})

    def tree(self, request, repo, folder):
        files = [
            {"type": "file", "path": name, "size": len(content), "oid": _sha1(content)}
            for name, content in self.repos[repo].items()
            if name.startswith(folder)
        ]
        return httpx2.Response(200, json=files)

    def paths_info(self, request, repo):
        wanted = parse_qs(request.read().decode())["paths"]
        return httpx2.Response(
            200, json=[file for file in self.tree(request, repo, "").json() if file["path"] in wanted]
        )

    def info(self, request, repo):
        siblings = [{"rfilename": name} for name in self.repos[repo]]
        about = {"id": repo, "sha": self.revision(repo), "siblings": siblings, "private": repo in self.private}
        return httpx2.Response(200, json=about)

    def download(self, request, repo, name):
        headers = {"X-Repo-Commit": self.revision(repo)}
        if name not in self.repos[repo]:
            return httpx2.Response(404, headers=headers | {"X-Error-Code": "EntryNotFound"})
        content = self.repos[repo][name]
        headers |= {"ETag": f'"{_sha1(content)}"', "Content-Length": str(len(content))}
        return httpx2.Response(200, headers=headers, content=b"" if request.method == "HEAD" else content)
