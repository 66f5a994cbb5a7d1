"""Requests to the hub, against a mock of it on loopback."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file

from oolong.common.hub_errors import is_not_found

COMMIT = "c" * 40
# The hub's client reads its address when it is imported, so this runs in a process of its own.
SCRIPT = """
import json, sys, urllib.request, os, oolong
study, out = json.loads(sys.argv[1]), sys.argv[2]
task = study["tasks"][0]
refused = [{"models": [name]} for name in ("lab/gated", "lab/mistyped")]
refused += [{"tasks": [task | {"train": {"hub": f"lab/{name}", "split": "train"}}]} for name in ("gated", "script")]
for change in refused:
    try:
        print(*oolong.plan(study | change, out)["unreachable"].values())
    except oolong.InputError as error:
        print(error)
assert not oolong.prepare(study, out)
urllib.request.build_opener(urllib.request.ProxyHandler({})).open(os.environ["HF_ENDPOINT"] + "/api/prepared")
from oolong.models import source
from oolong.models.tokenization import tokenizer
source._load.cache_clear(), tokenizer._load.cache_clear()  # as in a worker, which has loaded nothing
assert not oolong.run(study, out).failures
"""


@pytest.fixture
def hub(zoo, tmp_path):
    folder, requests = shutil.copytree(zoo.folder("roberta"), tmp_path / "served"), []
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    (folder / "script.py").write_text("# never run")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(path := self.path.partition("?")[0])
            status, error, body = 200, None, b"{}"
            if "gated" in path or "mistyped" in path:
                status, error = (401, "GatedRepo") if "gated" in path else (404, "RepoNotFound")
            elif "/resolve/" in path and (file := folder / path.rpartition("/")[2]).is_file():
                body = file.read_bytes()
            elif "/resolve/" in path or "additional_chat_templates" in path:
                status, error = 404, "EntryNotFound"
            elif "/tree/" in path:
                files = ({"path": each.name, "size": each.stat().st_size} for each in folder.iterdir())
                body = json.dumps([file | {"type": "file", "oid": COMMIT} for file in files]).encode()
            else:
                body = json.dumps({"id": "lab/tiny", "sha": COMMIT, "siblings": []}).encode()
            self.send_response(status)
            headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(body).hexdigest(), "Content-Length": len(body)}
            for name, value in (headers | ({"X-Error-Code": error} if error else {})).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def test_refusals_are_explained_and_no_job_makes_a_request_after_prepare(hub, study, tmp_path, out):
    address, requests = hub
    study |= {"models": ["lab/tiny"], "conditions": ["original", "tokenizer:lab/other"]}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "hf"), "OOLONG_CACHE": str(tmp_path / "cache")}
    command = [sys.executable, "-c", SCRIPT, json.dumps(study), str(out)]
    done = subprocess.run(command, env=environment | {"NO_PROXY": "127.0.0.1"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    gated, mistyped, gated_data, script = done.stdout.splitlines()
    assert "ask for access at https://huggingface.co/lab/gated" in gated and "hf auth login" in gated
    assert "check its spelling" in mistyped and "gated" not in mistyped
    assert "https://huggingface.co/datasets/lab/gated" in gated_data and "built by a script" in script
    assert requests[requests.index("/api/prepared") + 1 :] == []
    assert not any("commits" in path or "discussions" in path for path in requests)  # no conversion to safetensors


@pytest.mark.parametrize(("status", "is_absent"), [(404, True), (503, False)])
def test_a_mirrors_plain_404_means_that_a_file_is_absent(status, is_absent):
    answer = OSError()
    answer.response = SimpleNamespace(status_code=status)
    wrapped = FileNotFoundError()
    wrapped.__cause__ = answer
    assert is_not_found(wrapped) == is_absent
