"""Fits the rule by which filing weighs its clues, and by which it estimates its own accuracy.

Each corpus gives several cases: a large sample, a small one, lopsided ones with all topics or with
a few, and one with a few labels. Round by round, the weights are those under which the right topics
are likeliest. Beside the shipped rule, one without each corpus is written to --work, and the
experiments use those.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
from scipy import optimize, special
from sklearn.preprocessing import normalize

from benchmarks.common import report
from benchmarks.filing.corpora import RELATIVES, Task, task_of
from tg_textgraph.encoders import load_encoder
from tg_textgraph.encoders.choice import encoder_for
from tg_textgraph.graph import WordGraph
from tg_textgraph.taxonomy.filing import self_training
from tg_textgraph.taxonomy.filing.assignment import GRAPH_OPTIONS
from tg_textgraph.taxonomy.filing.one_topic import prepare
from tg_textgraph.taxonomy.filing.self_training import MESSAGES, Rule, SelfTraining
from tg_textgraph.taxonomy.filing.topic_graph import TopicGraph, Vectors
from tg_textgraph.taxonomy.filing.topics import Topics
from tg_textgraph.taxonomy.io.seeds import read_tree

CORPORA = [
    *("20ng", "r8", "r52", "ohsumed", "citeseer", "snippets", "stackoverflow"),
    *("banking77", "clinc150", "attack_procedures", "esco_occupations", "csl_zh"),
]
#: The numbers of topics in the small trees, and of those among them that have no document.
FEW_TOPICS = [(3, 0), (5, 0), (8, 0), (5, 4), (6, 3)]
ROUNDS = 4
#: The most scores in a case, and the documents and topics of it that a round is fitted on.
MOST_SCORES = 1_500_000
FITTED_DOCUMENTS = 250
FITTED_TOPICS = 40
#: A document counts less by this power of its topic's size. At 0, small topics are swallowed.
BALANCE = 0.5
#: The part of its path that a wrong topic shares with the right one earns this much of the credit.
PARTIAL_CREDIT = 0.7
#: This is added to the expected credit in the loss, which so comes close to the accuracy.
TOLERANCE = 0.5
#: The penalties on the squares of a clue's constant, of its other coefficients, and of a sign's.
PENALTIES = np.array([1e-4, 2e-3, 2e-3, 2e-3, 6e-4])[:, None]
SIGN_PENALTY = 3e-4


@dataclass
class Case:
    """A filing before its first round. ``right`` is false throughout for a labelled document."""

    family: str
    training: SelfTraining
    right: np.ndarray

    def drawn(self) -> np.ndarray:
        """Return the rows to fit on, among which small topics have more than their share."""
        rows = np.flatnonzero(self.right.any(axis=1))
        topics = self.right[rows].argmax(axis=1)
        chances = np.bincount(topics)[topics] ** -BALANCE
        return np.random.default_rng(0).choice(rows, FITTED_DOCUMENTS, p=chances / chances.sum())

    def table(self, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return ``[documents, likeliest topics, clues]``, and the credit for each such topic."""
        training = self.training
        rows = self.drawn()
        x = training.space.x[rows]
        clues = {name: x @ weights for name, weights in training.clues.items()}
        guess = clues["graph_name"] + clues.get("name", 0)
        if training.messages is not None:
            clues[MESSAGES] = training.messages[rows]
            guess = training.scores[rows]
        likeliest = np.argsort(-guess, axis=1)[:, :FITTED_TOPICS]
        columns = [np.take_along_axis(clues[name], likeliest, 1) for name in names]
        return np.stack(columns, axis=2), np.take_along_axis(self.credit(rows), likeliest, 1)

    def credit(self, rows: np.ndarray) -> np.ndarray:
        below = self.training.space.graph.topics.below.toarray().astype(np.float32)
        depths = below.sum(axis=0)
        topics = self.right[rows].argmax(axis=1)
        shared = below[:, topics].T @ below / np.maximum(depths[topics, None], depths)
        return np.maximum(self.right[rows], PARTIAL_CREDIT * shared)

    def accuracy(self) -> float:
        rows, topics, _ = self.training.placed()
        return float(self.right[rows, topics][self.right[rows].any(axis=1)].mean())


def cases(data: Path, name: str) -> Iterator[Case]:
    """Yield a corpus's cases, each with and without an encoder."""
    task = task_of(data, name)
    encoder = load_encoder(encoder_for(task.texts), "cpu", excerpts=True)
    size = min(5000, MOST_SCORES // len(task.paths))
    large = task.sample(size, 0)
    parts: list[Task] = [large, task.sample(400, 1), task.lopsided(100), task.lopsided(101)]
    if name == "20ng":
        parts = [*map(Task.flat, parts), large]
    parts += [task.few_topics(*shape, 100 + place) for place, shape in enumerate(FEW_TOPICS)]
    for number, part in enumerate(parts):
        topics = Topics(read_tree(part.tree))
        words = WordGraph(**GRAPH_OPTIONS, pieces=False).fit(part.texts)
        graph = TopicGraph(topics, words, encoder)
        vectors = graph.vectors(part.texts)
        right = np.array([[path in own for path in topics.paths] for own in part.true])
        centred = normalize(vectors.encoder - vectors.encoder.mean(axis=0))
        alone = Vectors(vectors.graph, centred[:, :0])
        spaces = [
            (graph, vectors, np.hstack([vectors.graph, centred])),
            (TopicGraph(topics, words, None), alone, vectors.graph),
        ]
        for each in (0, 5) if number == 0 else (0,):
            known = topics.members(list(part.few_labels(each, 0)[0]))
            scored = right & (known.sum(axis=1) == 0)[:, None]
            for own_graph, own_vectors, dense in spaces:
                training = prepare(own_graph, own_vectors, dense, known, min_fit=1.0)
                yield Case(RELATIVES.get(name, name), training, scored)
        graph.encoder = None  # Its vectors are kept, and a case is pickled.


def shares_of(found: list[Case]) -> np.ndarray:
    """Return the cases' weights, which sum to 1, and are the same in all for each corpus."""
    sizes = Counter(case.family for case in found)
    return np.array([1 / sizes[case.family] / len(sizes) for case in found])


def fit_round(found: list[Case], names: list[str], start: np.ndarray) -> np.ndarray:
    """Return the coefficients, ``[traits, clues]``, that make the right topics likeliest."""
    tables = [case.table(names) for case in found]
    shares = shares_of(found) * (1 + TOLERANCE)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = flat.reshape(start.shape)
        loss = (PENALTIES * coefficients**2).sum()
        gradient = 2 * PENALTIES * coefficients
        for case, (clues, credit), share in zip(found, tables, shares, strict=True):
            traits = case.training.traits
            weights = np.exp(traits @ coefficients, dtype=np.float32)
            chances = special.softmax(clues @ weights, axis=1)
            expected = (chances * credit).sum(axis=1, keepdims=True)
            loss -= share * np.log(expected + TOLERANCE).mean()
            errors = chances * (expected - credit) / (expected + TOLERANCE) / len(clues)
            gradient += share * np.outer(traits, weights * np.tensordot(errors, clues, 2))
        return loss, gradient.ravel()

    options = {"maxiter": 25}
    best = optimize.minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return best.x.reshape(start.shape)


def fit_accuracy(found: list[Case]) -> dict[str, float]:
    """Return the coefficients of a logistic curve from the cases' signs to their accuracies."""
    signs = [case.training.signs() for case in found]
    x = np.array([list(own.values()) for own in signs])
    accuracies = np.array([case.accuracy() for case in found])
    shares = shares_of(found)

    def errors(coefficients: np.ndarray) -> np.ndarray:
        gaps = shares**0.5 * (special.expit(x @ coefficients) - accuracies)
        return np.append(gaps, SIGN_PENALTY**0.5 * coefficients[1:])

    best = optimize.least_squares(errors, np.zeros(x.shape[1])).x
    return dict(zip(signs[0], best.round(3).tolist(), strict=True))


def fit_rule(found: list[Case]) -> Rule:
    for case in found:
        case.training.restart()
    rounds: list[dict[str, list[float]]] = []
    for number in range(ROUNDS):
        names = list(found[0].training.clues)
        # A saved model reads no messages, so the last round has none.
        if 0 < number < ROUNDS - 1:
            names.append(MESSAGES)
        earlier = rounds[-1] if number > 1 else {}
        start = np.array([earlier.get(name, [0.0] * len(PENALTIES)) for name in names]).T
        active = [case for case in found if case.training.repeats[number]]
        coefficients = fit_round(active, names, start).round(3)
        rounds.append(dict(zip(names, coefficients.T.tolist(), strict=True)))
        for case in active:
            for _ in range(case.training.repeats[number]):
                case.training.advance(rounds[-1])
    return Rule(rounds, fit_accuracy(found))


def write_rules(found: list[Case], path: Path) -> None:
    rules = {}
    for name, has_encoder in (("with_encoder", True), ("without_encoder", False)):
        own = [
            case for case in found if bool(case.training.space.vectors.encoder.size) == has_encoder
        ]
        rules[name] = fit_rule(own)._asdict()
    path.write_text(json.dumps(rules) + "\n", encoding="utf-8")
    report(rule=path.name, cases=len(found))


def rule_without(work: Path, name: str) -> Path:
    """Return the file of the rules that saw neither this corpus nor a relative of it."""
    return work / f"without-{RELATIVES.get(name, name)}.json"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of all corpora")
    parser.add_argument("--work", type=Path, default=Path("results/filing"), help="for the rules")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    found = []
    for name in CORPORA:
        if not (path := arguments.work / f"{name}.joblib").exists():
            joblib.dump([vars(case) for case in list(cases(arguments.data, name))], path)
        found += [Case(**fields) for fields in joblib.load(path)]
    write_rules(found, self_training.SHIPPED)
    for family in dict.fromkeys(case.family for case in found):
        if not (path := rule_without(arguments.work, family)).exists():
            write_rules([case for case in found if case.family != family], path)


if __name__ == "__main__":
    main()
