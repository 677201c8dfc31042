import pickle
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from torch_geometric.transforms import GCNNorm

from tg_textgraph import InputError
from tg_textgraph.datasets import MR, TextGraphDataset
from tg_textgraph.datasets.download import blob_id
from tg_textgraph.graph import TextGraphBuilder, graph_counts
from tg_textgraph.text import sample_corpus

FILES = {
    "data/mr.txt": b"0\ttrain\t1\n1\t20news-bydate-train\t0\n2\ttraining\t0\n3\ttest\t1",
    "data/corpus/mr.txt": b"a fine caf\xe9 \x85 film\r\ndull film\r\ndull plot\r\nfine plot\r\n",
}


class Tiny(MR):
    checksums = tuple(map(blob_id, FILES.values()))


@pytest.fixture
def upstream(tmp_path):
    for name, content in FILES.items():
        (tmp_path / "upstream" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "upstream" / name).write_bytes(content)
    return tmp_path / "upstream"


@pytest.fixture
def serve(monkeypatch):
    """Serves a folder on this machine, in place of the paper's repository."""
    servers = []

    def start(folder):
        handler = partial(SimpleHTTPRequestHandler, directory=folder)
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(MR, "url", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def builds(monkeypatch):
    """Grows by one at each real build."""
    calls, build = [], TextGraphBuilder.build_edges
    monkeypatch.setattr(TextGraphBuilder, "build_edges", lambda *a: calls.append(1) or build(*a))
    return calls


def assert_same(a, b):
    torch.testing.assert_close(a.to_dict(), b.to_dict(), rtol=0, atol=0)


def test_the_checksum_is_gits():
    assert blob_id(b"hello\n") == "ce013625030ba8dba906f756967f9e9ca394464a"


def test_a_download_is_parsed_kept_and_repaired(tmp_path, upstream, serve):
    serve(upstream)
    corpus = Tiny(tmp_path).corpus
    assert corpus.texts == ["a fine café \x85 film", "dull film", "dull plot", "fine plot"]
    assert corpus.splits == ["train", "train", "train", "test"]
    (upstream / "data/mr.txt").unlink()
    (tmp_path / "mr/raw/data/corpus/mr.txt").write_bytes(b"cut sh")
    assert Tiny(tmp_path).corpus.texts == corpus.texts


def test_a_download_with_the_wrong_checksum_is_not_kept(tmp_path, upstream, serve):
    serve(upstream)
    with pytest.raises(ConnectionError, match="checksum"):
        MR(tmp_path)
    assert not list(tmp_path.glob("mr/**/*.txt"))


def test_a_failed_download_says_what_to_do(tmp_path, serve):
    serve(tmp_path)
    with pytest.raises(ConnectionError, match=r"offline.*source=PATH"):
        MR(tmp_path)


def test_a_local_checkout_is_checked(tmp_path, upstream):
    assert Tiny(tmp_path, upstream).classes == ["0", "1"]
    with pytest.raises(InputError, match="differs"):
        MR(tmp_path, upstream)


def test_the_real_mr_download_equals_the_local_copy(tmp_path, shared, serve):
    serve(shared / "upstream-sample")
    downloaded = MR(tmp_path / "a")
    assert graph_counts(downloaded[0])["word_word_edges"] == 1504598
    assert_same(downloaded[0], MR(tmp_path / "b", shared / "classification/mr.jsonl.gz")[0])


def test_the_cache_gives_the_built_graph_and_loads_without_pickle(tmp_path, builds):
    built, loaded = (TextGraphDataset(tmp_path, sample_corpus()) for _ in range(2))
    assert len(builds) == 1
    assert_same(built[0], loaded[0])
    assert_same(built[0], TextGraphBuilder().build(sample_corpus()))
    assert list(built.nodes) == list(loaded.nodes)
    assert (len(loaded), loaded.num_classes) == (1, 4)
    assert torch.load(loaded.processed_paths[0], weights_only=True)["format_version"] == 1


def test_other_options_or_content_rebuild(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("text,label\nred apple pie,a\nfast blue car,b\n")
    assert TextGraphDataset(tmp_path, path)[0].num_edges == 24
    assert TextGraphDataset(tmp_path, path, window=2)[0].num_edges == 20
    path.write_text("text,label\nred apple jam,a\nfast blue car,b\n")
    assert "jam" in TextGraphDataset(tmp_path, path).nodes.words


@pytest.mark.parametrize(
    ("name", "value"), [("__version__", "0.1.0"), ("_versions", lambda: ["another nltk"])]
)
def test_a_graph_that_other_code_cached_is_not_used(tmp_path, builds, monkeypatch, name, value):
    with monkeypatch.context() as patch:
        patch.setattr(f"tg_textgraph.datasets.cache.{name}", value)
        TextGraphDataset(tmp_path, sample_corpus())
    TextGraphDataset(tmp_path, sample_corpus())
    assert len(builds) == 2


def test_a_full_disk_costs_only_the_cache(tmp_path, monkeypatch):
    def fill_the_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(torch, "save", fill_the_disk)
    with pytest.warns(UserWarning, match="could not be cached in .*graph-v"):
        dataset = TextGraphDataset(tmp_path, sample_corpus())
    assert_same(dataset[0], TextGraphBuilder().build(sample_corpus()))


def test_a_function_is_keyed_by_what_it_does(tmp_path, builds):
    for size in (1, 2, 2):
        dataset = TextGraphDataset(
            tmp_path, ["xyz", "qrs"], tokenizer=lambda text, size=size: [text[:size]]
        )
        assert dataset.nodes.words == ["qrs"[:size], "xyz"[:size]]
    assert len(builds) == 2


def test_labels_seeds_and_transforms_are_fresh_on_a_cached_graph(tmp_path, builds):
    corpus = sample_corpus()
    first = TextGraphDataset(tmp_path, corpus)
    second = TextGraphDataset(tmp_path, corpus, [1, 2] * 60, seed=1, pre_transform=GCNNorm())
    assert second.classes == [1, 2]
    assert not torch.equal(first[0].val_mask, second[0].val_mask)
    assert second[0].has_self_loops()
    assert len(builds) == 1
    assert not TextGraphDataset(tmp_path, corpus, force_reload=True)[0].has_self_loops()
    assert len(builds) == 2


def flip_a_byte(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("damage", [lambda c: c[:999], flip_a_byte, pickle.dumps])
def test_a_damaged_cache_is_named_and_rebuilt(tmp_path, damage):
    first = TextGraphDataset(tmp_path, sample_corpus())
    (path,) = tmp_path.glob("processed/*")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.warns(UserWarning, match=f"{path.name} is damaged"):
        assert_same(TextGraphDataset(tmp_path, sample_corpus())[0], first[0])


def test_a_save_stopped_half_way_leaves_the_earlier_graph(tmp_path, monkeypatch):
    def stop_half_way(_, scratch):
        scratch.write_bytes(b"half")
        raise KeyboardInterrupt

    TextGraphDataset(tmp_path, sample_corpus())
    before = {path: path.read_bytes() for path in tmp_path.glob("processed/*")}
    monkeypatch.setattr(torch, "save", stop_half_way)
    with pytest.raises(KeyboardInterrupt):
        TextGraphDataset(tmp_path, sample_corpus(), force_reload=True)
    assert {path: path.read_bytes() for path in tmp_path.glob("processed/*")} == before
