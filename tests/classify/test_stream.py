import json
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.synthetic import write_corpus
from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.graph import WordGraph
from tg_textgraph.graph.chunked import ChunkedCounts
from tg_textgraph.linear.stream.shard import Shard
from tg_textgraph.linear.stream.training import MiniBatchTraining, validation_rows
from tg_textgraph.ops import processes
from tg_textgraph.storage.bundle import read_bundle
from tg_textgraph.text import Corpus, read_corpus, stream_corpus

GRAPH = {"max_paired_words": 400, "top_k": 50}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("stream") / "corpus.tsv"
    write_corpus(path, documents=1201, test=1000, classes=4)
    return path


@pytest.fixture(scope="module")
def held_out(path):
    return read_corpus(path).select(range(1201, 2201))


def fit(corpora, device="cpu", **options):
    classifier = TextGraphClassifier(graph_options=GRAPH, device=device)
    return classifier.fit_stream(corpora, **{"batch_size": 300, "epochs": 3} | options)


@pytest.fixture(scope="module")
def streamed(path):
    return fit(stream_corpus(path, 500))


@settings(max_examples=25)
@given(
    st.lists(
        st.lists(st.sampled_from(["the", "ant", "ants", "bee", "cow", "doe"]), max_size=9),
        max_size=12,
    ),
    st.integers(1, 5),
    st.fixed_dictionaries(
        {"window": st.just(3), "top_k": st.sampled_from([None, 1])},
        optional={
            "max_paired_words": st.integers(2, 4),
            "phrases": st.booleans(),
            "word_edges": st.booleans(),
            "min_count": st.just(2),
        },
    ),
)
def test_a_graph_counted_in_chunks_is_the_whole_graph(documents, size, options):
    if not options.get("word_edges", True):  # Their options are then refused.
        options = {name: options[name] for name in options.keys() - {"window", "top_k"}}
    documents = [*documents, ["ant", "bee", "ant", "bee"]]
    whole, chunked = WordGraph(**options).fit(documents), WordGraph(**options)
    starts = range(0, len(documents), size)
    chunks = [chunked.tokenize(documents[i : i + size]) for i in starts]
    chunked.fit(ChunkedCounts(lambda: chunks, chunked))
    np.testing.assert_equal(chunked.state_dict(), whole.state_dict())


def test_mini_batches_match_the_full_batch_even_from_a_file_sorted_by_class(path, held_out, device):
    corpus = read_corpus(path)
    full = TextGraphClassifier(graph_options=GRAPH, val_size=0).fit(corpus)
    streamed = fit([corpus.select(np.argsort(corpus.labels))], str(device))
    assert full.score(held_out) > 0.6
    assert streamed.score(held_out) == pytest.approx(full.score(held_out), abs=0.02)
    assert streamed.summary_["rows"] == {"labelled": 1201, "validated": 60, "unlabelled": 0}
    assert len(streamed.explain(held_out.texts[0]).neighbours) == 5


def test_two_processes_make_the_same_graph_and_as_good_a_model(path, streamed, held_out, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    flags = [
        "--max-paired-words=400",
        "--top-k=50",
        "--batch-size=150",
        "--epochs=3",
        "--device=cpu",
    ]
    command = ["--local-addr=127.0.0.1", "-m", "tg_textgraph", "train", path, "--stream", "--json"]
    folders = ["--out", tmp_path / "two", "--checkpoint", tmp_path / "checkpoint"]
    done = subprocess.run([*launch, *command, *flags, *folders], capture_output=True, timeout=240)
    assert done.returncode == 0, done.stderr.decode()
    assert json.loads(done.stdout)["accuracy"] == pytest.approx(streamed.score(held_out), abs=0.02)

    streamed.save(tmp_path / "one")
    one, two = (read_bundle(tmp_path / name)["learner"]["graph"] for name in ("one", "two"))
    # The same edges, factorised on another number of threads.
    first, second = one.pop("vectors"), two.pop("vectors")
    np.testing.assert_allclose(first @ first.T, second @ second.T, atol=1e-2)
    np.testing.assert_equal(one, two)


def test_a_killed_run_resumes_to_the_same_model(path, streamed, held_out, tmp_path, monkeypatch):
    steps, step = [], MiniBatchTraining._step

    def dying(self, *arguments):
        steps.append(self.done)
        if len(steps) == 7:
            raise KeyboardInterrupt
        step(self, *arguments)

    monkeypatch.setattr(MiniBatchTraining, "_step", dying)
    with pytest.raises(KeyboardInterrupt):
        fit(stream_corpus(path), checkpoint=tmp_path, checkpoint_seconds=0)
    resumed = fit(stream_corpus(path), checkpoint=tmp_path)
    assert steps == [*range(7), *range(6, 13)]
    np.testing.assert_array_equal(resumed.predict_proba(held_out), streamed.predict_proba(held_out))
    with pytest.raises(InputError, match="another corpus, other options"):
        fit(stream_corpus(path), checkpoint=tmp_path, epochs=2)


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_checkpoint_of_each_version_resumes(tmp_path, version):
    """The fixture is of a run that was stopped after two of its four batches."""
    folder = shutil.copytree(
        Path(__file__).with_name(f"checkpoint-v{version}"), tmp_path / "checkpoint"
    )
    corpus = Corpus(["red apple", "fast car", "green apple", "old car"] * 10, list("fv") * 20)
    assert read_bundle(folder, "tg_textgraph checkpoint")["done"] == 2
    plan = {"batch_size": 20, "epochs": 2, "checkpoint": folder, "checkpoint_seconds": 0}
    resumed = TextGraphClassifier().fit_stream([corpus], **plan)
    assert resumed.model_.scorer.graph.conventions_.basic_tokens == (version == 1)
    assert read_bundle(folder, "tg_textgraph checkpoint")["done"] == 4
    assert resumed.score(corpus.texts, corpus.labels) == 1
    # The checkpoint is now in today's format, and is still of this run and no other.
    again = TextGraphClassifier().fit_stream([corpus], **plan)
    np.testing.assert_allclose(
        again.predict_proba(corpus), resumed.predict_proba(corpus), atol=1e-6
    )
    with pytest.raises(InputError, match="another corpus"):
        TextGraphClassifier().fit_stream([corpus.select(range(38))], **plan)


def test_an_empty_batch_moves_nothing(path, streamed, held_out, monkeypatch):
    """Among several processes, one may have no row left."""
    step = MiniBatchTraining._step

    def twice(self, batch, cost):
        step(self, batch[:0], cost)
        step(self, batch, cost)

    monkeypatch.setattr(MiniBatchTraining, "_step", twice)
    found = fit(stream_corpus(path)).predict_proba(held_out)
    np.testing.assert_array_equal(found, streamed.predict_proba(held_out))


def test_one_warning_counts_the_wordless_documents():
    chunks = [Corpus(["red apple", ""], ["f", "f"]), Corpus(["car", "?"], ["v", "v"])]
    with pytest.warns(UserWarning, match="2 of 4") as caught:
        TextGraphClassifier().fit_stream(chunks)
    assert [warning.category for warning in caught].count(UserWarning) == 1


def test_several_labels_unlabelled_rows_and_weights():
    chunks = [
        Corpus(["red apple", "green apple", "apple pie"] * 9, [["a", "r"], "a", None] * 9),
        Corpus(["fast car"] * 9, ["c"] * 9),
    ]
    classifier = TextGraphClassifier(class_weight="balanced").fit_stream(iter(chunks))
    assert classifier.predict(["red apple", "fast car"]) == [["a", "r"], ["c"]]
    assert classifier.summary_["rows"]["unlabelled"] == 9


@pytest.mark.parametrize(
    ("corpora", "options", "message"),
    [
        ([], {}, "no training rows"),
        (["red apple"], {}, "Corpus objects"),
        ([Corpus(["red", "car"], ["a", "a"])], {}, "one class only"),
        ([], {"batch_size": 0}, "batch_size"),
        ([], {"batch": 3}, "no option 'batch'"),
    ],
)
def test_bad_input_names_its_cause(corpora, options, message):
    with pytest.raises(InputError, match=message):
        TextGraphClassifier().fit_stream(corpora, **options)


def test_a_group_without_a_backend_for_the_cpu_is_refused(path, monkeypatch):
    monkeypatch.setattr(processes, "is_distributed", lambda: True)
    monkeypatch.setattr("torch.distributed.get_backend_config", lambda: "cuda:nccl")
    with pytest.raises(InputError, match="cpu:gloo,cuda:nccl"):
        fit(stream_corpus(path))


@pytest.mark.parametrize(("count", "device"), [("2", "cuda"), ("1", "cuda:0")])
def test_processes_cannot_share_a_gpu(monkeypatch, count, device):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "run")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", count)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    with pytest.raises(InputError, match="a GPU of its own"), processes.joined(device):
        pass


def test_validation_rows_take_all_copies_of_their_texts():
    corpus = Corpus([f"apple {i}" for i in range(200)] * 3, ["a", "b"] * 300)
    with tempfile.TemporaryFile() as scratch:
        shard = Shard.read([corpus], WordGraph().tokenize, scratch, True)
    held_out = validation_rows(shard, 0.05, seed=0).reshape(3, 200)
    assert held_out.sum(axis=1).tolist() == [10] * 3
    assert (held_out == held_out[0]).all()


def test_a_part_that_cannot_be_read_alone_is_read_from_the_whole(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("text,label\n" + '"red\napple",f\n"fast\ncar",v\n' * 200)
    monkeypatch.setattr(processes, "size", lambda: 2)
    with tempfile.TemporaryFile() as scratch:
        shard = Shard.read(
            partial(stream_corpus, tmp_path / "a.csv"), WordGraph().tokenize, scratch, True
        )
    assert (len(shard.codes), len(shard.tokens), shard.tokens.words) == (400, 200, ["red", "apple"])
