"""Filing each document under one topic."""

import numpy as np
from scipy import sparse

from tg_textgraph.classify.abstention import Abstention
from tg_textgraph.classify.default.scorer import LinearScorer
from tg_textgraph.classify.labels import SINGLE, Labels
from tg_textgraph.classify.model import Examples, Model
from tg_textgraph.classify.options import Options
from tg_textgraph.classify.scope import Scope
from tg_textgraph.classify.training import Fit
from tg_textgraph.linear.calibration import Calibration
from tg_textgraph.linear.matrix import BIAS, DENSE, FeatureMatrix
from tg_textgraph.linear.model import LinearModel
from tg_textgraph.taxonomy.filing.clues import ClueSpace
from tg_textgraph.taxonomy.filing.documents import EncodedCorpus
from tg_textgraph.taxonomy.filing.misfit import misfit
from tg_textgraph.taxonomy.filing.neighbours import Neighbours
from tg_textgraph.taxonomy.filing.result import Assignment
from tg_textgraph.taxonomy.filing.self_training import Rule, SelfTraining
from tg_textgraph.taxonomy.filing.topic_graph import TopicGraph, Vectors
from tg_textgraph.taxonomy.tree import ROOT

_MOST_EXAMPLE_SCORES = 2_000_000


def train_one_topic(options: Options, documents: EncodedCorpus, min_fit: float) -> Model:
    """Return a model that gives a document one topic, or the root if it fits none."""
    graph = documents.graph
    topics = graph.topics
    sample = documents.sample
    vectors = documents.vectors.select(sample)
    known = documents.known[sample]
    dense = np.hstack([vectors.graph, documents.centred[sample]], dtype=np.float32)
    training = prepare(graph, vectors, dense, known, min_fit)
    weights = training.fit(Rule.shipped(has_encoder=bool(graph.encoder)))
    linear = LinearModel.of(graph.graph, weights)
    labels = Labels([ROOT, *topics.labels], SINGLE, topics.class_parents, greedy=True)

    # Explanations name some of the documents as neighbours, each under its likeliest class.
    shown = np.arange(0, len(sample), len(sample) * len(topics) // _MOST_EXAMPLE_SCORES + 1)
    best = (dense[shown] @ weights[DENSE] + weights[BIAS]).argmax(axis=1)
    members = best[:, None] == np.arange(len(labels.classes))
    rows = sample[shown]
    ids = [documents.corpus.ids[row] for row in rows]
    texts = [documents.texts[row] for row in rows]
    matrix = FeatureMatrix.of(graph.graph, texts, documents.centred[rows])
    scorer = LinearScorer(linear, options, matrix, ids)
    fit = Fit(
        scorer=scorer,
        outputs=scorer.outputs(matrix),
        calibration=Calibration([], [1.0], multi_label=False),  # The scores are logits already.
        graph_counts=linear.graph_counts(matrix),
        build_seconds=documents.seconds,
    )
    scope = None
    if graph.encoder and min_fit:
        scope = Scope.fit(vectors.encoder, graph.topic_vectors.encoder, graph.graph.seed)
    text_columns = documents.corpus.text_columns
    return Model(
        features=documents.features,
        scorer=scorer,
        calibration=fit.calibration,
        priors=labels.priors(members, np.ones(len(rows))),
        labels=labels,
        abstention=Abstention(),
        examples=Examples(ids, members, fit.outputs.embeddings).sampled(),
        provenance=fit.provenance(options, documents.labelled, text_columns, documents.started),
        scope=scope,
    )


def prepare(
    graph: TopicGraph, vectors: Vectors, dense: np.ndarray, known: sparse.csr_array, min_fit: float
) -> SelfTraining:
    """Return the self-training of these documents, before its first round."""
    neighbours = Neighbours.of(vectors)
    misfits = misfit(graph, vectors, neighbours, known, min_fit) if min_fit else None
    return SelfTraining(ClueSpace(graph, vectors, dense, known), neighbours, misfits)


def place_one_topic(model: Model, documents: EncodedCorpus) -> list[Assignment]:
    """Return each document's place. A labelled document stays at or below its own label."""
    topics = documents.graph.topics
    assignments = []
    for rows, found in documents.predictions(model):
        for place, row in enumerate(rows):
            topic = topics.numbers.get(found.labels[place])
            confidence = found.confidences[place]
            given = documents.given_topics(row)
            if given and (topic is None or not topics.is_under_any(topic, given)):
                by_topic = found.probabilities[place, 1:]  # The first class is the root.
                topic = given[by_topic[given].argmax()]
                confidence = 1.0
            assignments.append(documents.assignment(row, topic, confidence))
    return assignments
