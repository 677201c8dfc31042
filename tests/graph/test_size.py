import re

import pytest

from benchmarks.synthetic import write_corpus
from tg_textgraph import InputError, TextGraphClassifier, _memory
from tg_textgraph.graph import TextGraphBuilder, graph_counts, size
from tg_textgraph.text import read_corpus


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    write_corpus(path := tmp_path_factory.mktemp("size") / "a.tsv", 600, test=0)
    return read_corpus(path)


@pytest.fixture
def free(monkeypatch):
    def set_free(megabytes):
        for module in (_memory, size):
            monkeypatch.setattr(module, "available_memory", lambda: megabytes * 2**20)

    return set_free


@pytest.mark.parametrize("window", [3, 20])
def test_the_estimate_is_near_the_real_number_of_edges(corpus, window):
    builder = TextGraphBuilder(window=window)
    edges = graph_counts(builder.build(corpus))["word_word_edges"]
    tokens = builder.tokenize(corpus).restrict(builder.nodes_.words)
    assert 0.5 < size.expected_word_edges(tokens, window) / edges < 2


def test_a_build_that_cannot_fit_is_refused_with_options_that_do(corpus, free):
    free(16)
    with pytest.raises(InputError, match="GiB of memory") as refusal:
        TextGraphBuilder().build(corpus)
    options = re.findall(r"--(max-words|window) (\d+)", str(refusal.value))
    assert len(options) == 2
    for name, value in options:
        assert TextGraphBuilder(**{name.replace("-", "_"): int(value)}).build(corpus).validate()


def test_too_many_classes_are_refused_before_training(corpus, free):
    free(200)
    with pytest.raises(InputError, match="600 classes"):
        TextGraphClassifier().fit(corpus.texts, corpus.ids)


def test_some_memory_is_free():
    assert 2**20 < _memory.available_memory() < 2**50
