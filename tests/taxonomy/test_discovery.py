"""Proposing a tree without seeds."""

import numpy as np
import pytest
from sklearn.preprocessing import normalize

from tests import toy
from tg_textgraph import InputError
from tg_textgraph.cli import main
from tg_textgraph.taxonomy import Taxonomy
from tg_textgraph.taxonomy.discovery import cluster, discover
from tg_textgraph.taxonomy.naming import Namer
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
    tree = discover(Corpus(TEXTS), encode, [4, 2], [])
    assert sorted(kind_of(topic.name) for topic in tree.level(1)) == list(toy.KINDS)
    assert len({node.name for node in tree}) == len(tree) > 8
    assert not any(node.seed for node in tree)

    banned = tree.level(1)[0].name
    again = discover(Corpus(TEXTS), encode, [4], [banned])
    assert (banned in again, len(again), again.rejected) == (False, 4, [banned])


def test_a_few_documents_are_refused():
    with pytest.raises(InputError, match="too few"):
        discover(Corpus(TEXTS[:10]), encode, [4], [])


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


def counting(subjects):
    """An encoder that counts each subject's words."""

    def encode(texts):
        rows = [[sum(map(text.lower().count, words)) for words in subjects] for text in texts]
        return normalize(np.array(rows) + 0.01)

    return encode


def test_german_topics_are_named_by_nouns_and_not_by_function_words():
    subjects = [["fußball", "trainer", "stadion"], ["regierung", "minister", "parlament"]]
    frame = "Es steht in einer Meldung, dass der {} mit dem {} an einer Lösung {}."
    texts = [
        frame.format(words[row % 3].title(), words[row // 3 % 3].title(), verb)
        for row in range(30)
        for words, verb in zip(subjects, ["trainierte", "regierte"], strict=True)
    ]
    with_verbs = [[*subjects[0], "trainierte"], [*subjects[1], "regierte"]]
    tree = discover(Corpus(texts), counting(with_verbs), [2, 0], [])
    assert sorted(node.name in subjects[0] for node in tree) == [False, True]
    assert all(node.name in subjects[0] + subjects[1] for node in tree)
    assert not {"einer", "der", "meldung"} & {term for node in tree for term in node.terms}


def test_chinese_topics_are_named_by_words_and_not_by_clauses():
    random = np.random.default_rng(0)
    subjects = [["足球", "比赛", "教练", "球员"], ["银行", "利率", "股票", "投资"]]
    fillers = list("的了在是和有这个我们今天也都很")
    texts = [
        "".join(word + random.choice(fillers) for word in random.permutation(words)) + "。"
        for words in subjects * 40
    ]
    tree = discover(Corpus(texts), counting(subjects), [2, 0], [])
    assert sorted(node.name in subjects[0] for node in tree) == [False, True]
    assert all(node.name in subjects[0] + subjects[1] for node in tree)


def test_a_name_that_does_not_tell_its_documents_apart_scores_low():
    vectors = encode(TEXTS)
    namer = Namer(TEXTS, vectors, encode, [])
    one_kind = namer(np.arange(0, 200, 4))
    two_halves = namer(np.r_[1:100:4, 2:100:4])
    assert one_kind.score > 0.95
    assert two_halves.score < 0.6


def test_clusters_do_not_depend_on_the_order_of_the_documents():
    vectors = np.random.default_rng(0).normal(size=(300, 5))
    order = np.random.default_rng(1).permutation(300)
    shuffled = {frozenset(order[rows]) for rows in cluster(vectors[order], 8)}
    assert set(map(frozenset, cluster(vectors, 8))) == shuffled
