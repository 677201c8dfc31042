"""A hierarchical topic model on the same mined terms, whose clusters ours are compared with."""

import numpy as np
import tomotopy

from tg_textgraph.text import TermIndex

_TOPIC_DOCUMENTS = 10_000
_SWEEPS = 200


def _trained(model: tomotopy.LDAModel, terms: TermIndex) -> tomotopy.LDAModel:
    documents = terms.in_documents()
    for row in np.random.default_rng(0).permutation(documents.shape[0])[:_TOPIC_DOCUMENTS]:
        held = documents.indices[documents.indptr[row] : documents.indptr[row + 1]]
        model.add_doc([terms.names[term] for term in held])
    model.train(_SWEEPS, workers=1)
    return model


def _words(model: tomotopy.LDAModel, topic: int) -> list[str]:
    return [word for word, _ in model.get_topic_words(topic, 10)]


def hpam(terms: TermIndex) -> list[list[list[str]]]:
    """Its upper topics are one family; each one's eight likeliest lower topics are another."""
    model = _trained(tomotopy.HPAModel(k1=10, k2=60, rm_top=50, seed=0), terms)
    below = [[topic for topic, _ in model.get_sub_topics(upper, 8)] for upper in range(model.k1)]
    upper = [_words(model, 1 + topic) for topic in range(model.k1)]
    return [upper, *([_words(model, 1 + model.k1 + t) for t in family] for family in below)]
