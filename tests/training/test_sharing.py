"""A run's model card, and opening a run from a hub, for which a local server stands in."""

import hashlib
import os
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import gaitgen_ext as gg

COMMIT = "c0ffee" + "0" * 34


def test_the_card_has_data_recipe_and_privacy_and_names_nobody(tiny_run, cohort):
    card, training = (tiny_run / "README.md").read_text(), cohort.split("train")
    people = {record.participant for record in training.records}
    assert f"| 2 | {len(training) // 4} | {len(people)} |" in card and "simulated" in card
    assert "Model gaitgen-plus, preset tiny, seed 0" in card and "| mask | 4 |" in card and "can reproduce" in card
    assert not [word for word in (*people, cohort.root.parent.name, tiny_run.parent.name) if word in card]
    assert socket.gethostname() not in card.split()


def test_the_card_follows_training_until_it_is_edited(cohort, tmp_path):
    card = tmp_path / "README.md"
    gg.train(cohort, tmp_path, preset="tiny", parts=["tokenizer"], healthy_data=cohort.split("train"))
    assert "| mask |" not in card.read_text()
    gg.train(cohort, tmp_path, preset="tiny", parts=["mask"])
    assert "| mask |" in card.read_text() and "Extra healthy walks" in card.read_text()
    card.write_text(mine := card.read_text() + "Cite us.\n")
    gg.train(cohort, tmp_path, preset="tiny", parts=["residual"])
    assert card.read_text() == mine


@pytest.fixture
def hub(tiny_run, tmp_path):
    """Serves the repository lab/walks. Returns a function that runs Python against it, and the files asked for."""
    folder, asked = shutil.copytree(tiny_run, tmp_path / "served"), set()
    (folder / "surprise.py").write_text("raise SystemExit")

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            place, _, name = self.path.rpartition("/")
            found = place in (f"/lab/walks/resolve/{revision}" for revision in ("main", COMMIT))
            content = (folder / name).read_bytes() if found else b""
            asked.update([name] * found)
            self.send_response(200 if found else 404)
            headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(content).hexdigest()}
            for key, value in (headers if found else {"X-Error-Code": "RepoNotFound"}).items():
                self.send_header(key, value)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    def python(code):
        own = {key: value for key, value in os.environ.items() if not key.startswith(("HF_", "HUGGING"))}
        own |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "cache")}
        own |= {"HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        return subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=own, capture_output=True, text=True)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield python, asked
        server.shutdown()


def test_a_run_opens_from_the_hub_with_its_own_files_alone(hub, tiny_run, tmp_path):
    python, asked = hub
    result = python(f"""
from gaitgen_ext.cli import main
for number, address in enumerate(["lab/walks", "lab/walks@{COMMIT}", "lab/absent", "a/b/c"]):
    print(main(["generate", "hf://" + address, "--label", "2", "--out", str(number)]), end=" ")
""")
    assert result.stdout.split()[-2:] == ["1", "1"] and "Traceback" not in result.stderr, result.stderr
    assert "hf://lab/absent: cannot get" in result.stderr and asked == {"run.json", "config.yaml", "model.safetensors"}
    (wanted,) = gg.load(tiny_run).generate("2")
    for out in "01":
        np.testing.assert_allclose(gg.load_dataset(tmp_path / out)[0].features, wanted.features, atol=1e-4)
