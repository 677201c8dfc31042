"""Filing each document under every topic that one of its sentences speaks of."""

from typing import NamedTuple

import numpy as np

from tg_textgraph._errors import InputError, option
from tg_textgraph.classify.abstention import Abstention
from tg_textgraph.classify.default.plan import LinearPlan
from tg_textgraph.classify.default.training import fit_scorer
from tg_textgraph.classify.labels import LISTS, Labels
from tg_textgraph.classify.model import Examples, Model
from tg_textgraph.graph import WordGraph
from tg_textgraph.taxonomy.filing import mentions
from tg_textgraph.taxonomy.filing.documents import EncodedCorpus
from tg_textgraph.taxonomy.filing.result import Assignment

_MOST_MENTIONED_TOPICS = 500
_LABELS_TO_TRUST = 5
_SMALL_CORPUS = 3000


class Placed(NamedTuple):
    """Where one document goes."""

    #: Its likeliest place, which may be nowhere.
    first: Assignment
    places: list[Assignment]
    #: For each of its labels, the sentence that shows it.
    evidence: dict[str, str]


def train_several_topics(plan: LinearPlan, documents: EncodedCorpus, min_fit: float) -> Model:
    """Return a model of sentences, trained on a first guess at the topics that each speaks of."""
    graph = documents.graph
    sample = documents.sample
    owners = documents.owners[sample]
    sentences = [documents.texts[row] for row in sample]
    scores = mentions.evidence(graph, sentences, documents.vectors.select(sample))
    chosen = mentions.pseudo_labels(scores, owners, documents.known, graph, min_fit)
    counts = chosen.sum(axis=0)
    most = min(np.count_nonzero(counts), _MOST_MENTIONED_TOPICS)
    used = np.sort(np.argsort(-counts, kind="stable")[:most])
    if not len(used):
        raise InputError(
            f"No sentence speaks of any topic. Give aliases, or lower {option('min_fit')}."
        )
    labels = Labels([graph.topics.labels[topic] for topic in used], LISTS, joint_confidence=False)

    # The more labels there are, the less a guess counts. A small corpus is fitted more closely.
    guess_weight = (1 + documents.known.nnz / (_LABELS_TO_TRUST * len(used))) ** -2
    weights = np.where(documents.labelled[owners, None], 1, guess_weight)
    weights = weights * np.clip(_SMALL_CORPUS / len(sample), 1, 30)
    guessed = documents.training_set(sample, labels, chosen[:, used].astype(np.int8), weights)
    fit = fit_scorer(plan, guessed)
    assert isinstance(fit.scorer.graph, WordGraph)
    fit.scorer.graph.repeats_ = _repeats(fit.scorer.graph, graph.graph)
    return Model(
        features=documents.features,
        scorer=fit.scorer,
        calibration=fit.calibration,
        priors=np.zeros(len(used)),  # A document that cannot be read gets no topic.
        labels=labels,
        abstention=Abstention(),
        examples=Examples(guessed.ids, chosen[:, used], fit.outputs.embeddings).sampled(),
        provenance=fit.provenance(
            plan.options, documents.labelled, guessed.text_columns, documents.started
        ),
    )


def place_several_topics(model: Model, documents: EncodedCorpus) -> list[Placed]:
    """Return each document's places. A labelled document stays at or below its own labels."""
    placed = []
    for rows, found in documents.predictions(model):
        assert found.passages is not None
        for place, row in enumerate(rows):
            chances = found.probabilities[place]
            placed.append(_place(documents, row, model.labels, chances, found.passages[place]))
    return placed


def _place(
    documents: EncodedCorpus, row: int, labels: Labels, chances: np.ndarray, sentences: np.ndarray
) -> Placed:
    """Return one document's places, given its probability and best sentence for each class."""
    topics = documents.graph.topics
    likely = [column for column in np.argsort(-chances, kind="stable") if chances[column] > 0.5]
    found = {topics.numbers[labels.classes[column]]: chances[column] for column in likely}
    given = documents.given_topics(row)
    if given:
        found = {topic: p for topic, p in found.items() if topics.is_under_any(topic, given)}
    unmet = [own for own in given if not any(topics.is_under_any(topic, [own]) for topic in found)]
    confidences = dict.fromkeys(unmet, 1.0) | found
    places = [documents.assignment(row, topic, p) for topic, p in confidences.items()]
    evidence = {}
    for topic in confidences:
        column = labels.positions.get(topics.labels[topic])
        evidence[topics.labels[topic]] = "" if column is None else str(sentences[column])
    first = places[0] if places else documents.assignment(row, None, 1 - chances.max())
    return Placed(first, places, evidence)


def _repeats(of_sentences: WordGraph, of_documents: WordGraph) -> dict[str, int]:
    """Return, for each word, how many more sentences contain it than distinct documents do.

    A saved model then hashes a word that only one document has, in however many sentences.
    """
    words = of_sentences.words_
    extra = of_sentences.document_frequency(words) - of_documents.document_frequency(words)
    copies = of_documents.repeats_
    counts = zip(words, extra.tolist(), strict=True)
    return {word: count + copies.get(word, 0) for word, count in counts}
