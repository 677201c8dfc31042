"""Fits the prior of the default model's mixture, which decides where labels are too few to.

Each corpus is given several budgets of labels, with and without an encoder. The prior is the one
whose mixtures gain the most accuracy on the unlabelled rows, where a loss counts several times. To
show what it is worth on a new corpus, each is also scored under a prior fitted on the others.
"""

import argparse
import json
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import joblib
import numpy as np
import torch
from tqdm.auto import tqdm

from benchmarks import records
from benchmarks.few_labels import corpora
from tg_textgraph.classify.features import Features
from tg_textgraph.encoders import load_encoder
from tg_textgraph.graph import WordGraph
from tg_textgraph.graph.targets import Targets
from tg_textgraph.linear import mixture, tuning
from tg_textgraph.linear.mixture import Evidence, Prior
from tg_textgraph.linear.semi_supervised import SemiSupervised, Uses
from tg_textgraph.linear.trainer import Trainer
from tg_textgraph.text import Corpus
from tg_textgraph.text.links import Links

#: The labels a class, and whether as many are instead drawn from the whole corpus at random.
BUDGETS = ((5, False), (10, False), (20, False), (5, True), (25, True), (1000, True))
#: Unlabelled rows should do no harm, so a point that is lost outweighs so many that are gained.
LOSS_WEIGHT = 4
SELF_TRAINED = (0.25, 0.5, 0.75)
KEPT = (0.25, 0.5, 1.0)
PRIORS = [
    Prior(*values)
    for values in product(mixture.SHARES, (0.5, 1.0), (3.0, 10.0, 30.0), SELF_TRAINED, KEPT)
]


class Trial(NamedTuple):
    """One draw of labels: what the choice can see, and the accuracies on the other rows."""

    evidence: Evidence
    losses: dict[float, float]
    supervised: float
    #: By the convolution's share as a teacher, and the prior's ``self_trained`` and ``kept``.
    accuracies: dict[tuple[float, float, float], float]

    def accuracy(self, prior: Prior) -> float:
        share = prior.convolution_share(self.evidence, self.losses)
        return self.accuracies[share, prior.self_trained, prior.kept]

    def worth(self, prior: Prior) -> float:
        """Return the gain over the supervised model, or the loss times its weight."""
        gain = self.accuracy(prior) - self.supervised
        return gain if gain > 0 else LOSS_WEIGHT * gain


def trial(graph: WordGraph, corpus: Corpus, vectors: np.ndarray, drawn: np.ndarray) -> Trial:
    labels = [label if keep else None for label, keep in zip(corpus.labels, drawn, strict=True)]
    targets = Targets.from_corpus(Corpus(corpus.texts, labels), 0, 0, 0)
    tokens = graph.tokenize(corpus.texts)
    weights = drawn[:, None].astype(float)
    bar = tqdm(disable=True)
    trainer = Trainer(graph, tokens, vectors, targets, weights, torch.device("cpu"), bar)
    folds = tuning.draw_folds(targets, 0.2, 0)
    tuned = trainer.tune(folds, {})
    task = trainer.final_task()
    scores = trainer.solve(task, tuned.settings)
    uses = Uses(self_training=True, propagation=True, transductive=True)
    learner = SemiSupervised(trainer, tuned, uses, task, scores, corpus.ids, Links())
    evidence = learner.evidence(folds)
    truth = np.array([targets.classes.index(label) for label in corpus.labels])

    def accuracy(found: np.ndarray) -> float:
        return float(np.mean((found.argmax(axis=1) == truth)[~drawn]))

    accuracies = {}
    for share in mixture.SHARES:
        taught = learner.teach(task, scores, share).scores
        for self_trained, kept in product(SELF_TRAINED, KEPT):
            prior = PRIORS[0]._replace(self_trained=self_trained, kept=kept)
            shares = prior.after_self_training(share, evidence.linked_share)
            accuracies[share, self_trained, kept] = accuracy(np.tensordot(shares, taught, 1))
    return Trial(evidence, evidence.losses(trainer.usual_calibration), accuracy(scores), accuracies)


def trials(data: Path, part: corpora.Part) -> Iterator[Trial]:
    corpus = Corpus(*corpora.sample(data, part))
    graph = WordGraph().fit(corpus.texts)
    encodings = [np.zeros((len(corpus), 0))]
    if part.is_english:
        encoder = load_encoder(corpora.ENCODER, "cpu", max_length=corpora.FITTING_TOKENS)
        encodings.append(Features.fit(encoder, encoder(corpus.texts))[1])
    for seed, (vectors, (budget, at_random)) in enumerate(product(encodings, BUDGETS)):
        yield trial(graph, corpus, vectors, corpora.draw(corpus.labels, budget, seed, at_random))


def best_prior(found: list[Trial]) -> Prior:
    return max(PRIORS, key=lambda prior: fmean(each.worth(prior) for each in found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of all corpora")
    parser.add_argument("--results", type=Path, default=Path("results"), help="for recorded runs")
    parser.add_argument("--work", type=Path, default=Path("results/mixture"), help="for the trials")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    by_corpus = {}
    for name, part in corpora.FITTING.items():
        if not (path := arguments.work / f"{name}.joblib").exists():
            joblib.dump(list(trials(arguments.data, part)), path)
        by_corpus[name] = joblib.load(path)
    for name, own in by_corpus.items():
        prior = best_prior(
            [t for other, found in by_corpus.items() if other != name for t in found]
        )
        records.record(
            arguments.results / "mixture.jsonl",
            dataset=name,
            seed=0,
            prior=prior._asdict(),
            supervised=[each.supervised for each in own],
            mixed=[each.accuracy(prior) for each in own],
        )
    prior = best_prior([each for found in by_corpus.values() for each in found])
    mixture.SHIPPED.write_text(json.dumps(prior._asdict()) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
