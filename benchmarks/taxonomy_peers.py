"""Simpler ways to grow a taxonomy, and topic hierarchies, all on the same mined terms."""

import copy
import re
from collections.abc import Callable

import numpy as np
import tomotopy
import torch
from sklearn.preprocessing import normalize
from transformers import AutoModel, AutoTokenizer

from tg_textgraph.taxonomy import CoRel, Node, Taxonomy
from tg_textgraph.text import TermIndex

_ITEMS = r"([\w' -]+, )*([\w' -]+ )??((and|or) )?"
_PARENT_FIRST = re.compile(rf"[ ,(]+(such as|including|especially|like|e\.g\.,?) {_ITEMS}")
_PARENT_LAST = re.compile(r"(, [\w' -]+)*,? (and other|or other|is an?) ")
_TOPIC_DOCUMENTS = 10_000
_SWEEPS = 200


def grow(seeds: Taxonomy, terms: TermIndex, score: Callable[[Node], np.ndarray]) -> Taxonomy:
    """Give each node its best-scoring free terms, at the default widths of levels 2 and 3."""
    taxonomy, free = copy.deepcopy(seeds), np.ones(len(terms), bool)
    free[[terms.find(node.name) for node in taxonomy]] = False
    for level, width in enumerate(CoRel.width[1:], 1):
        parents = taxonomy.level(level)
        scores = np.array([score(parent) for parent in parents]) * free
        for parent, row in zip(parents, scores * (scores == scores.max(axis=0)), strict=True):
            best = [term for term in np.argsort(-row * free)[:width] if row[term] * free[term] > 0]
            parent.children += [Node(terms.names[term], seed=False) for term in best]
            free[best] = False
    return taxonomy


def hearst(seeds: Taxonomy, terms: TermIndex) -> Taxonomy:
    """Children by how often "A such as B", "B and other A" and the like occur."""

    def score(parent: Node) -> np.ndarray:
        term, counts = terms.find(parent.name), np.zeros(len(terms))
        for child in np.flatnonzero(terms.companions(term)):
            for text, above, below in terms.statements(term, child, 20):
                pattern = _PARENT_FIRST if above < below else _PARENT_LAST
                between = text[min(above[1], below[1]) : max(above[0], below[0])]
                counts[child] += len(between) < 80 and bool(pattern.fullmatch(between))
        return counts

    return grow(seeds, terms, score)


@torch.no_grad()
def neighbours(seeds: Taxonomy, terms: TermIndex) -> Taxonomy:
    """Children by the similarity of their names to the parent and its seed children."""
    tokenizer = AutoTokenizer.from_pretrained(CoRel.term_encoder)
    model, parts = AutoModel.from_pretrained(CoRel.term_encoder), []
    for start in range(0, len(terms), 128):
        batch = tokenizer(terms.names[start : start + 128], padding=True, return_tensors="pt")
        parts.append((model(**batch).last_hidden_state * batch.attention_mask[..., None]).sum(1))
    vectors = normalize(torch.cat(parts).numpy())

    def score(parent: Node) -> np.ndarray:
        family = [terms.find(node.name) for node in (parent, *parent.children)]
        return vectors @ vectors[family].mean(axis=0)

    taxonomy = grow(seeds, terms, score)
    for node in taxonomy:
        nearest = np.argsort(-vectors @ vectors[terms.find(node.name)])[:10]
        node.terms = [terms.names[term] for term in nearest]
    return taxonomy


def _trained(model: tomotopy.LDAModel, terms: TermIndex) -> tomotopy.LDAModel:
    documents = terms.in_documents()
    for row in np.random.default_rng(0).permutation(documents.shape[0])[:_TOPIC_DOCUMENTS]:
        held = documents.indices[documents.indptr[row] : documents.indptr[row + 1]]
        model.add_doc([terms.names[term] for term in held])
    model.train(_SWEEPS, workers=1)
    return model


def _words(model: tomotopy.LDAModel, topic: int) -> list[str]:
    return [word for word, _ in model.get_topic_words(topic, 10)]


def hierarchical_lda(terms: TermIndex) -> list[list[list[str]]]:
    """Families of sibling topics. Topics with under 20 documents are left out, in its favour."""
    model = _trained(tomotopy.HLDAModel(depth=3, rm_top=50, eta=0.1, seed=0), terms)
    parents = [topic for topic in range(model.k) if model.is_live_topic(topic)]
    return [
        [_words(model, t) for t in model.children_topics(p) if model.num_docs_of_topic(t) >= 20]
        for p in parents
    ]


def hpam(terms: TermIndex) -> list[list[list[str]]]:
    """Its upper topics are one family; each one's eight likeliest lower topics are another."""
    model = _trained(tomotopy.HPAModel(k1=10, k2=60, rm_top=50, seed=0), terms)
    below = [[topic for topic, _ in model.get_sub_topics(upper, 8)] for upper in range(model.k1)]
    upper = [_words(model, 1 + topic) for topic in range(model.k1)]
    return [upper, *([_words(model, 1 + model.k1 + t) for t in family] for family in below)]
