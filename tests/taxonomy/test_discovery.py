"""Proposing a tree without seeds."""

import numpy as np
import pytest

from tests import toy
from tg_textgraph import InputError
from tg_textgraph.cli import main
from tg_textgraph.taxonomy import Taxonomy
from tg_textgraph.taxonomy.discovery import discover
from tg_textgraph.text import Corpus

TEXTS = toy.documents(200)[::2]
WORDS = {kind: {kind, *toy.KINDS[kind], *toy.PLACES[kind]} for kind in toy.KINDS}


def encode(texts):
    """How many words of each kind a text has, and a little of its length."""
    rows = [
        [sum(map(text.count, words)) for words in WORDS.values()] + [len(text) % 3 / 4]
        for text in texts
    ]
    return np.array(rows) / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)


def kind_of(name):
    return next(kind for kind, words in WORDS.items() if name.split()[-1] in words)


def test_the_topics_cover_the_corpus_and_no_name_repeats():
    tree = discover(Corpus(TEXTS), encode, [4, 2], [], seed=0)
    assert sorted(kind_of(topic.name) for topic in tree.level(1)) == list(toy.KINDS)
    assert len({node.name for node in tree}) == len(tree) > 8
    assert not any(node.seed for node in tree)

    banned = tree.level(1)[0].name
    again = discover(Corpus(TEXTS), encode, [4], [banned], seed=0)
    assert (banned in again, len(again), again.rejected) == (False, 4, [banned])


def test_a_few_documents_are_refused():
    with pytest.raises(InputError, match="too few"):
        discover(Corpus(TEXTS[:10]), encode, [4], [], seed=0)


def test_a_proposal_is_a_tree_to_file_under(tmp_path, tiny_bert, capsys):
    (corpus := tmp_path / "corpus.txt").write_text("\n".join(TEXTS))
    flags = [
        "--term-encoder",
        tiny_bert,
        "--no-cache",
        "--width",
        "4,0",
        "--out",
        str(tmp_path / "a"),
    ]
    for _ in range(2):  # The second run replaces the first one's files.
        assert main(["taxonomy", str(corpus), *flags]) == 0
    tree = tmp_path / "a/taxonomy.json"
    (reviewed := Taxonomy.load(tree)).reject(reviewed.level(1)[0])
    reviewed.save(tree)
    assert main(["taxonomy", str(corpus), *flags]) == 0
    assert Taxonomy.load(tmp_path / "a/taxonomy-reviewed-1.json") == reviewed
    assert 2 <= len(Taxonomy.load(tree)) <= 4
    flags = ["--taxonomy", str(tree), "--encoder", "none", "--out", str(tmp_path / "b")]
    for _ in range(2):
        assert main(["assign", str(corpus), *flags]) == 0
    assert "of 200 documents" in capsys.readouterr().out
