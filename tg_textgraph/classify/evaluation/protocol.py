"""The rows that one seed trains and tests on."""

import warnings
from dataclasses import dataclass

import numpy as np

from tg_textgraph._errors import InputError, check_integer, check_share, option
from tg_textgraph.graph.targets import Targets
from tg_textgraph.text.corpus import Corpus, as_corpus, number_copies

#: The ``test_size`` that scores every row which the budget leaves without a label.
REST = "rest"


@dataclass(frozen=True)
class Protocol:
    """The share of rows to test on, and the budget of labels to train on."""

    test_size: float | str = 0.2
    label_share: float = 1.0
    labels_per_class: int | None = None

    def __post_init__(self) -> None:
        if self.test_size != REST:
            check_share('test_size, unless it is "rest",', self.test_size)  # type: ignore[arg-type]
        elif not self.has_budget:
            raise InputError(
                f"{option('test_size', REST)} needs {option('labels_per_class')} or "
                f"{option('label_share')}."
            )
        if not 0 < self.label_share <= 1:
            raise InputError(
                f"label_share must be above 0 and at most 1, not {self.label_share!r}."
            )
        if self.labels_per_class is not None:
            check_integer("labels_per_class", self.labels_per_class, 1)
            if self.label_share < 1:
                raise InputError(
                    f"Give {option('label_share')} or {option('labels_per_class')}, not both."
                )

    @property
    def has_budget(self) -> bool:
        """Whether only some of the training rows keep their labels."""
        return self.label_share < 1 or self.labels_per_class is not None

    def corpus(self, corpus: Corpus, seed: int) -> Corpus:
        """Return the corpus with test rows, and without the labels that exceed the budget.

        Each class keeps one label. Validation rows count against the budget like the others.
        """
        tests_rest = self.test_size == REST
        share = 0 if tests_rest else float(self.test_size)
        targets = Targets.from_corpus(corpus, 0, share, seed, check=False)
        named = any(corpus.splits)  # Then fit warns of the rows whose split is left blank.
        splits = [
            "test" if new == "test" else old or (None if named else "train")
            for new, old in zip(targets.splits, corpus.splits, strict=True)
        ]
        labels = list(corpus.labels)
        if self.has_budget:
            splits = ["train" if split == "val" else split for split in splits]
            random = np.random.default_rng(seed)
            strata = targets.strata()
            training = np.isin(targets.splits, ["train", "val"])
            for stratum in np.unique(strata[training]):
                rows = random.permutation(np.flatnonzero(training & (strata == stratum)))
                budget = self.labels_per_class or max(1, round(self.label_share * len(rows)))
                for row in rows[budget:]:
                    if tests_rest:
                        splits[row] = "test"
                    else:
                        labels[row] = None
        return as_corpus(corpus, labels, splits, exact_labels=True)


def warn_of_overlap(corpus: Corpus) -> None:
    """Warn if any test or validation texts are copies of training texts."""
    labelled = np.array([label is not None for label in corpus.labels])
    splits = np.array(corpus.splits)
    copies = number_copies(corpus.texts)
    for split, name in (("test", "test"), ("val", "validation")):
        held = labelled & (splits == split)
        if count := int(np.isin(copies[held], copies[labelled & ~held & (splits != "test")]).sum()):
            warnings.warn(
                f"{count:,} of the {held.sum():,} {name} texts are copies of training texts, so "
                "their score may be too high.",
                stacklevel=3,
            )
