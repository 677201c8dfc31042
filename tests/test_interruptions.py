"""Real processes that are killed in the middle of a write, or that write to one place at once."""

import multiprocessing
import os
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import torch

from tg_textgraph import TextGraphClassifier
from tg_textgraph.datasets import TextGraphDataset
from tg_textgraph.datasets.download import blob_id, fetch
from tg_textgraph.encoders.documents import load_encoder
from tg_textgraph.storage.files import atomic_path
from tg_textgraph.text import sample_corpus

TEXTS = ["red apple", "green apple", "fast car", "old car"]


@pytest.fixture(scope="module")
def processes():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tg_textgraph.classify", "tg_textgraph.datasets"])
    return context


def dying(work, writes, *arguments):
    """Kills this process once that many files are half written."""
    counted = iter(range(1, 100))

    def die_at_last(descriptor):
        if next(counted) == writes:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
            os.kill(os.getpid(), signal.SIGKILL)

    os.fsync = die_at_last
    work(*arguments)


def together(barrier, work, *arguments):
    barrier.wait()
    work(*arguments)


def finish(*started):
    for process in started:
        process.start()
    for process in started:
        process.join(240)
    return [process.exitcode for process in started]


def build(root, times=1):
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # Such as that a cached graph is damaged.
        for turn in range(times):
            TextGraphDataset(root, sample_corpus(), force_reload=turn % 2 == 0)


def save(folder, labels, times=1):
    classifier = TextGraphClassifier(val_size=0, device="cpu").fit(TEXTS, list(labels))
    for _ in range(times):
        classifier.save(folder)


def cached_graph(root, monkeypatch):
    monkeypatch.setattr(TextGraphDataset, "_build", lambda _: pytest.fail("It was built again."))
    return TextGraphDataset(root, sample_corpus())[0].to_dict()


def test_a_killed_build_leaves_the_earlier_graph(processes, tmp_path, monkeypatch):
    earlier = TextGraphDataset(tmp_path, sample_corpus())[0].to_dict()
    assert finish(processes.Process(target=dying, args=(build, 1, tmp_path))) == [-signal.SIGKILL]
    torch.testing.assert_close(cached_graph(tmp_path, monkeypatch), earlier)


@pytest.mark.parametrize("writes", [1, 2])
def test_a_killed_save_leaves_the_earlier_model(processes, tmp_path, writes):
    save(tmp_path, "ffvv")
    killed = processes.Process(target=dying, args=(save, writes, tmp_path, "aabb"))
    assert finish(killed) == [-signal.SIGKILL]
    assert TextGraphClassifier.load(tmp_path).predict(["car"]) == ["v"]
    save(tmp_path, "aabb")
    assert TextGraphClassifier.load(tmp_path).predict(["car"]) == ["b"]


def test_two_builds_in_one_folder(processes, tmp_path, monkeypatch):
    expected = TextGraphDataset(None, sample_corpus())[0].to_dict()
    arguments = processes.Barrier(2), build, tmp_path, 20
    assert finish(*(processes.Process(target=together, args=arguments) for _ in "ab")) == [0, 0]
    assert len(list((tmp_path / "processed").iterdir())) == 1
    torch.testing.assert_close(cached_graph(tmp_path, monkeypatch), expected)


def test_a_save_that_overtakes_another_leaves_one_whole_model(tmp_path, monkeypatch):
    """The second runs from start to end between the first's two files."""
    from tg_textgraph.storage import bundle

    save(tmp_path, "ffvv")

    @contextmanager
    def overtaken(path):
        with atomic_path(path) as scratch:
            yield scratch
        monkeypatch.undo()
        if path.suffix == ".safetensors":
            TextGraphClassifier(val_size=0).fit([*TEXTS, "tea"], list("aabbc")).save(tmp_path)

    monkeypatch.setattr(bundle, "atomic_path", overtaken)
    save(tmp_path, "ffvv")
    assert TextGraphClassifier.load(tmp_path).predict(["car"]) == ["v"]


def test_two_encoders_share_one_cache(tiny_bert, tmp_path):
    texts, cpu = sample_corpus().texts, torch.device("cpu")
    encoders = [load_encoder(tiny_bert, cpu, cache=tmp_path) for _ in "ab"]
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda encode: encode(texts), encoders))
    expected = load_encoder(tiny_bert, cpu, cache=False)(texts)
    for vectors in (*found, encoders[0](texts)):
        np.testing.assert_allclose(vectors, expected, atol=1e-3)


def test_a_download_that_breaks_off_keeps_nothing_and_can_be_repeated(tmp_path, monkeypatch):
    content, lengths = b"0123456789" * 1000, [4000, 10_000]

    class Breaking(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: lengths.pop(0)])

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Breaking) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        arguments = f"http://127.0.0.1:{server.server_port}/", tmp_path / "file", blob_id(content)
        with pytest.raises(ConnectionError, match="IncompleteRead"):
            fetch(*arguments)
        assert not list(tmp_path.iterdir())
        assert fetch(*arguments) == (tmp_path / "file").read_bytes() == content
        server.shutdown()
