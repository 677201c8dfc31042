import numpy as np
import pytest
import torch
import torch.nn.functional as F

from tests import toy
from tg_textgraph.encoders.cache import VectorCache
from tg_textgraph.encoders.spans import SpanEncoder
from tg_textgraph.nn import RelationClassifier, Statement
from tg_textgraph.taxonomy import concepts
from tg_textgraph.taxonomy.draft import Draft
from tg_textgraph.taxonomy.io.seeds import read_seeds
from tg_textgraph.taxonomy.paper.coclustering import subtopic_groups
from tg_textgraph.taxonomy.paper.votes import SentenceVotes
from tg_textgraph.taxonomy.patterns import Patterns
from tg_textgraph.text import TermIndex

pytest.importorskip("nltk")


@pytest.fixture(scope="module")
def index():
    return TermIndex(toy.documents())


@pytest.mark.parametrize("label", [0, 1, "softmax"])
def test_each_kernel_step_is_the_gradient_of_its_loss(label):
    vector, targets = torch.randn(7, requires_grad=True), torch.randn(3, 7, requires_grad=True)
    step, moved = np.zeros(7, np.float32), targets.detach().numpy().copy()
    if label == "softmax":
        loss = F.cross_entropy(targets @ vector, torch.tensor(2))
        concepts.softmax_step(vector.detach().numpy(), moved, 2, 0.1, step)
    else:
        loss = F.binary_cross_entropy_with_logits(targets[0] @ vector, torch.tensor(label * 1.0))
        concepts.logistic_step(vector.detach().numpy(), moved[0], label * 1.0, 0.1, step)
    loss.backward()
    np.testing.assert_allclose(step, -0.1 * vector.grad, atol=1e-6)
    np.testing.assert_allclose(moved, (targets - 0.1 * targets.grad).detach(), atol=1e-6)


def test_concept_learning_finds_the_topics_and_repeats_from_its_seed(index):
    topics = [index.find(kind) for kind in toy.KINDS]
    space, again, other = (concepts.ConceptSpace(index, topics, seed).fit() for seed in (0, 0, 1))
    assert np.array_equal(space.terms, again.terms)
    assert not np.array_equal(space.terms, other.terms)
    for number, (kind, members) in enumerate(toy.KINDS.items()):
        nearest = (space.terms[list(map(index.find, members))] @ space.terms[topics].T).argmax(1)
        assert (nearest == number).all()
        gathered = [index.names[term].split()[-1] for term in space.clusters[number][1:]]
        assert len(gathered) >= 5
        assert set(gathered) <= {*members, *toy.PLACES[kind], "goods"}


def test_lists_hearst_patterns_and_compounds():
    names = ["metals", "copper", "zinc", "tin", "red copper"]
    index = TermIndex(
        ["We saw metals, such as copper, zinc and tin.", "Red copper and other metals."],
        include=names,
    )
    patterns, terms = Patterns(index), list(map(index.find, names))
    hearst, listed, compounds = (
        matrix[terms][:, terms].toarray()
        for matrix in (patterns.hearst, patterns.listed, patterns.compounds)
    )
    assert np.argwhere(hearst).tolist() == [[0, 1], [0, 2], [0, 3], [0, 4]]
    assert np.argwhere(np.triu(listed)).tolist() == [[1, 2], [1, 3], [2, 3]]
    assert np.argwhere(compounds).tolist() == [[1, 4]]


def test_a_vote_is_the_share_of_statements_confident_in_both_orders(index, tiny_bert):
    classifier = RelationClassifier(tiny_bert)
    torch.nn.init.normal_(classifier.head.weight, std=0.25)
    votes = SentenceVotes(classifier, Draft(index, read_seeds(toy.SEEDS), [], []), None)
    pairs = [(index.find(a), index.find(b)) for a in toy.KINDS for b in toy.KINDS["fruit"]]
    expected, doubtful = np.zeros((len(pairs), 3)), 0
    for row, pair in enumerate(pairs):
        for text, first, second in index.statements(*pair, 4):
            both = [Statement(text, first, second), Statement(text, second, first)]
            forward, backward = classifier(both).softmax(1).detach()
            if all(
                F.kl_div(p.log(), torch.full([3], 1 / 3), reduction="sum") > 0.5
                for p in (forward, backward)
            ):
                expected[row, (forward + backward[[1, 0, 2]]).argmax()] += 1
            else:
                doubtful += 1
    assert doubtful
    assert expected.any()
    np.testing.assert_allclose(votes(pairs), expected / (expected.sum(1, keepdims=True) + 1))


def test_coclustering_groups_terms_that_agree_in_meaning_and_type():
    random, kinds = np.random.default_rng(0), np.repeat(range(3), 6)
    meanings, types = (np.eye(8)[kinds] + random.normal(0, 0.03, (18, 8)) for _ in range(2))
    groups = sorted(group.tolist() for group in subtopic_groups(meanings, types, 0))
    assert groups == np.arange(18).reshape(3, 6).tolist()


def test_cached_vectors_belong_to_one_models_weights(tiny_bert, tmp_path):
    encoder = SpanEncoder(tiny_bert)
    texts = [encoder.tokenize(text, [(0, 4)]) for text in ("goat in the barn", "pear", "pear")]
    cache = VectorCache(encoder, tmp_path)
    first = cache(texts, "")
    np.testing.assert_allclose(first, encoder(texts).flatten(1).detach(), atol=2e-3)
    encoder.model.embeddings.word_embeddings.weight.data.normal_()
    assert np.array_equal(cache(texts, ""), first)
    assert not np.array_equal(VectorCache(encoder, tmp_path)(texts, ""), first)
    cache.path.write_text("damaged" * 99)
    assert np.array_equal(cache(texts, ""), VectorCache(encoder, None)(texts, ""))
