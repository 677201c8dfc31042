"""Training on a corpus's training rows, and judging the result on its test rows."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from tg_textgraph._errors import InputError, check_seed, listing, warn_of_wordless
from tg_textgraph._progress import showing_progress
from tg_textgraph.classify.estimator import TextGraphClassifier
from tg_textgraph.classify.evaluation.baseline import svm_predictions
from tg_textgraph.classify.evaluation.protocol import Protocol, warn_of_overlap
from tg_textgraph.classify.evaluation.scores import PathScores, Scores, are_paths
from tg_textgraph.classify.explanation import Explanation
from tg_textgraph.classify.model import warn_of_training_rows
from tg_textgraph.linear.calibration import calibration_error
from tg_textgraph.text.corpus import Corpus, each_label
from tg_textgraph.text.label_forms import spelled_as

_MOST_MAPPED = 1500


class Mistake(NamedTuple):
    """A test document that got a wrong label, and the explanation of that."""

    id: str
    label: Any
    predicted: Any
    confidence: float
    explanation: Explanation


@dataclass(frozen=True)
class Evaluation:
    """A trained classifier, and what it says of a corpus. Each result is computed when first read.

    Attributes:
        corpus: The documents, whose labelled ``"test"`` rows are the ones judged. If the
            classifier was trained on them, reading a score gives a warning.

    Example:
        >>> from tg_textgraph.text import sample_corpus
        >>> evaluation = Evaluation.run(TextGraphClassifier(), sample_corpus())
        >>> [row.label for row in evaluation.scores.per_class]
        ['business', 'food', 'science', 'sport']
    """

    classifier: TextGraphClassifier
    corpus: Corpus

    @classmethod
    def run(
        cls, classifier: TextGraphClassifier, corpus: Corpus, test_size: float = 0.2, **more: Any
    ) -> Self:
        """Fit the classifier, and return its evaluation.

        If the corpus has no test rows, they are drawn from each class.
        ``more`` are arguments of ``fit``, such as ``out_of_scope``.
        """
        check_seed(classifier.seed)
        corpus = Protocol(test_size).corpus(corpus, classifier.seed)
        warn_of_overlap(corpus)
        evaluation = cls(classifier.fit(corpus, **more), corpus)
        tested = {name for label in evaluation.true for name in each_label(label)}
        if untaught := sorted(tested - set(classifier.classes_.tolist()), key=str):
            warnings.warn(f"No training row has these labels: {listing(untaught)}.", stacklevel=2)
        return evaluation

    @cached_property
    def test_rows(self) -> list[int]:
        """The positions of the corpus's labelled test rows."""
        return labelled_test_rows(self.corpus)

    def predictions(self, rows: list[int], warn: bool = False) -> tuple[list[Any], np.ndarray]:
        """Return the labels and confidences of these rows of the corpus.

        If training was transductive, they are those of the rows' own nodes in the graph.
        """
        probabilities = self.probabilities(rows, warn)
        return self.classifier.decide(probabilities)

    def probabilities(self, rows: list[int], warn: bool = False) -> np.ndarray:
        """Return the probabilities behind :meth:`predictions`, as ``[rows, classes]``."""
        check_is_fitted(self.classifier)
        model = self.classifier.model_
        if model.transduction is None:
            chosen = self.corpus.select(rows)
            with showing_progress(self.classifier.progress):
                found = model.predict(chosen.texts, links=model.links_of(chosen))
            if warn:
                warn_of_wordless(found.wordless, len(rows))
            return found.probabilities
        if len(model.transduction.labels) != len(self.corpus):
            raise InputError(
                "A transductive classifier is judged on the corpus that it was fitted to."
            )
        return model.transduction.probabilities[rows]

    @cached_property
    def scores(self) -> Scores | None:
        """The scores on the test rows, or ``None`` if there are none."""
        return Scores.of(self.true, self.predicted) if self.test_rows else None

    @cached_property
    def path_scores(self) -> PathScores | None:
        """The scores by level of the test rows' labels, or ``None`` if those are not paths."""
        return PathScores.of(self.true, self.predicted) if are_paths(self.true) else None

    @property
    def true(self) -> list[Any]:
        """The test rows' own labels, spelled as the classifier's classes are."""
        labels = (self.corpus.labels[row] for row in self.test_rows)
        return spelled_as(labels, self.classifier.classes_.tolist())

    @property
    def predicted(self) -> list[Any]:
        """The labels that the classifier gives the test rows."""
        return _as_in_a_corpus(self._on_test[0])

    @property
    def calibration_error(self) -> float | None:
        """The mean gap between confidence and accuracy, over 15 bins of confidence."""
        return calibration_error(self._on_test[1], self._right()) if self.test_rows else None

    @cached_property
    def svm_scores(self) -> Scores | None:
        """The test scores of a linear SVM on TF-IDF, which is tuned on the training rows."""
        if not self.test_rows:
            return None
        train = self.corpus.select(np.setdiff1d(np.arange(len(self.corpus)), self.test_rows))
        texts = self.corpus.select(self.test_rows).texts
        return Scores.of(self.true, svm_predictions(train, texts, self.classifier.seed))

    def coverage(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the curve of precision against coverage, as two arrays.

        The test rows are taken from the most confident down. The first array has the share of the
        rows that are taken so far, and the second has the share of those that are right.
        """
        right = self._right()[np.argsort(-self._on_test[1], kind="stable")]
        counts = np.arange(1, len(right) + 1)
        return counts / max(len(right), 1), np.cumsum(right) / counts

    def mistakes(self, count: int = 20) -> list[Mistake]:
        """Return the most confident mistakes, each explained for a label that is wrong or missing.

        Each has ``id``, ``label``, ``predicted``, ``confidence`` and ``explanation``.
        """
        _, confidence = self._on_test
        true = self.true
        predicted = self.predicted
        wrong = np.flatnonzero(~self._right())
        classes = self.classifier.classes_.tolist()
        found = []
        for i in wrong[np.argsort(-confidence[wrong], kind="stable")[:count]]:
            label = predicted[i]
            row = self.test_rows[i]
            if isinstance(label, frozenset):
                label = next((name for name in classes if name in label ^ true[i]), None)
            why = self.classifier.explain(self.corpus.select([row]), label, neighbours=0)
            name = self.corpus.ids[row]
            found.append(Mistake(name, true[i], predicted[i], float(confidence[i]), why))
        return found

    def map(self) -> tuple[Corpus, np.ndarray]:
        """Return up to 1,500 test documents, or else labelled ones, and their t-SNE coordinates."""
        from sklearn.manifold import TSNE

        labelled = [row for row, label in enumerate(self.corpus.labels) if label is not None]
        rows = self.test_rows or labelled
        seed = self.classifier.seed
        shown = self.corpus.select(np.random.default_rng(seed).permutation(rows)[:_MOST_MAPPED])
        vectors = self.classifier.embed(shown)
        if len(shown) < 4 or (vectors == vectors[0]).all():
            return shown, np.stack([np.arange(len(shown)), np.zeros(len(shown))], axis=1)
        perplexity = min(30, (len(shown) - 1) / 3)
        tsne = TSNE(perplexity=perplexity, metric="cosine", max_iter=500, random_state=seed)
        return shown, tsne.fit_transform(vectors)

    @cached_property
    def _on_test(self) -> tuple[list[Any], np.ndarray]:
        if not self.test_rows:
            return [], np.zeros(0)
        predictions = self.predictions(self.test_rows, warn=True)
        warn_of_training_rows(self.classifier.model_, self.corpus.select(self.test_rows))
        return predictions

    def _right(self) -> np.ndarray:
        return _matches(self.true, self.predicted)


def score_stream(
    classifier: TextGraphClassifier, corpora: Iterable[Corpus]
) -> tuple[Scores | None, int, float | None]:
    """Return the scores on the labelled test rows, their number, and the calibration error."""
    true: list[Any] = []

    def tested() -> Iterator[Corpus]:
        for corpus in corpora:
            if rows := labelled_test_rows(corpus):
                true.extend(corpus.labels[row] for row in rows)
                yield corpus.select(rows)

    found = [row[1:] for row in classifier.predict_stream(tested())]
    if not found:
        return None, 0, None
    predicted = _as_in_a_corpus(label for label, _ in found)
    true = spelled_as(true, classifier.classes_.tolist())
    right = _matches(true, predicted)
    error = calibration_error(np.array([confidence for _, confidence in found]), right)
    return Scores.of(true, predicted), len(true), error


def labelled_test_rows(corpus: Corpus) -> list[int]:
    """Return the positions of the rows that are marked for testing and have a label."""
    rows = enumerate(zip(corpus.labels, corpus.splits, strict=True))
    return [row for row, (label, split) in rows if label is not None and split == "test"]


def _as_in_a_corpus(predicted: Iterable[Any]) -> list[Any]:
    return [frozenset(label) if isinstance(label, list) else label for label in predicted]


def _matches(true: list[Any], predicted: list[Any]) -> np.ndarray:
    return np.array([a == b for a, b in zip(true, predicted, strict=True)], bool)
