"""The corpora that the starting values are fitted on, and the draws of a few labels."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import read_rows

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
#: Reading only the start of each text keeps the fit of the starting values short.
FITTING_TOKENS = 56


class Part(NamedTuple):
    """A random sample of the rows of some of a corpus's classes."""

    file: str
    rows: int
    #: The number of classes: the largest ones, or with ``at_random`` any.
    classes: int
    at_random: bool = False
    is_english: bool = True


FITTING = {
    "20ng": Part("classification/20ng", 4000, 20),
    "ohsumed": Part("classification/ohsumed", 1600, 6),
    "r8": Part("classification/r8", 3000, 8),
    "r52": Part("classification/r52", 3000, 25),
    "mr": Part("classification/mr", 1500, 2),
    "banking77": Part("everyday/banking77", 4000, 50, at_random=True),
    "clinc150": Part("everyday/clinc150", 2000, 20, at_random=True),
    "goemotions": Part("everyday/goemotions", 1500, 6),
    "esco": Part("taxonomy/esco_occupations", 1500, 8),
    "attack": Part("taxonomy/attack_procedures", 2000, 8),
    "wisesight_th": Part("everyday/wisesight_th", 2000, 4, is_english=False),
    "nsmc_ko": Part("everyday/nsmc_ko", 2000, 2, is_english=False),
    "csl_zh": Part("taxonomy/csl_zh", 2000, 8, is_english=False),
}


def single_label(label: str | list) -> str | None:
    """The label, or the top of its path. A row with several labels, or none, gets ``None``."""
    if isinstance(label, str):
        return label.split(" > ")[0]
    tops = {path[0] if isinstance(path, list) else single_label(path) for path in label}
    return tops.pop() if len(tops) == 1 else None


def sample(data: Path, part: Part) -> tuple[list[str], list[str]]:
    """The texts and labels of a part. No row that its corpus marks for testing is among them."""
    rows = [row for row in read_rows(data, part.file) if row.get("split") != "test"]
    labels = [single_label(row["label"]) for row in rows]
    classes = [label for label, _ in Counter(filter(None, labels)).most_common()]
    random = np.random.default_rng(0)
    if part.at_random:
        classes = random.permutation(classes).tolist()
    kept = np.flatnonzero([label in classes[: part.classes] for label in labels])
    kept = random.permutation(kept)[: part.rows]
    return [rows[row]["text"] for row in kept], [labels[row] for row in kept]


def draw(labels: list, per_class: int, seed: int, at_random: bool = False) -> np.ndarray:
    """A mask of so many rows of each class, or of as many rows in all drawn from any class.

    Each class gets two rows at least, and keeps half of its rows out of the draw.
    """
    random = np.random.default_rng(seed)
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    counts = np.full(len(sizes), per_class)
    if at_random:
        counts = np.maximum(random.multinomial(counts.sum(), sizes / sizes.sum()), 2)
    drawn = np.zeros(len(codes), bool)
    for code, count in enumerate(np.minimum(counts, sizes // 2)):
        drawn[random.permutation(np.flatnonzero(codes == code))[:count]] = True
    return drawn
