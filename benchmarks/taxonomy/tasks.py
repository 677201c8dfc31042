"""Seed tasks drawn from the golds. A task is one gold parent, with three examples or with none.

Tasks are grouped three to a seed tree, related parents together, as a user would write one.
"""

import json
import random
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from benchmarks import gold as golds
from benchmarks.gold import Gold, WordNet
from tg_textgraph.text import TermIndex

DOMAINS = ("medline", "ai-papers", "recipes", "20ng", "encyclopedia")
SEMEVAL = ("semeval16_food", "semeval16_science", "semeval16_environment")
SeedTree = dict[str, list[str]]

#: The drawn tasks. They are kept, so that a change of the miner leaves them as they are.
DRAWN = Path(__file__).with_name("tasks.json")
TASKS = 21
_TOPICS_PER_TREE = _EXAMPLES = 3
# In mined terms below the parent.
_FEWEST, _NARROW, MOST = 5, 12, 400
_FOOD = {"noun.food"}
_EDIBLE = {"noun.food", "noun.plant", "noun.animal"}
_CONCRETE = {
    "noun.animal", "noun.artifact", "noun.body", "noun.location", "noun.object", "noun.person",
    "noun.substance",
}  # fmt: skip
# One odd edge of ITO fills most of each of these branches with another subject.
_UNSOUND = {"text summarization", "3d human pose estimation", "zero shot learning"}


def corpus_path(domain: str, data: Path) -> Path:
    return (data.parent / "classification" if domain == "20ng" else data) / f"{domain}.jsonl.gz"


def drawn(name: str, split: str = "test") -> list[SeedTree]:
    """Return the kept seed trees of a domain or of a relation."""
    return json.loads(DRAWN.read_text(encoding="utf-8"))[split][name]


def known_terms(index: TermIndex, gold: Gold) -> dict[str, int]:
    """By gold term, the commonest mined term that stands for it."""
    found: dict[str, int] = {}
    for term, name in enumerate(index.names):
        if known := gold.term(name):
            found.setdefault(known, term)
    return found


def branches(domain: str, index: TermIndex, gold: Gold) -> dict[str, list[str]]:
    """By mined gold term, the mined ones below it that could serve as examples, commonest first."""
    known, below = known_terms(index, gold), defaultdict(list)
    for child in known:
        for parent in sorted((gold.ancestors(child) & known.keys()) - _UNSOUND):
            if isinstance(gold, WordNet) and not _is_clear(domain, gold, parent, child):
                continue
            if gold.is_clear(parent, child):
                below[parent].append(child)
    return dict(below)


def _is_clear(domain: str, gold: WordNet, parent: str, child: str) -> bool:
    """Whether both names are used in the senses that the edge joins, as far as WordNet can tell."""

    def share(term: str, fields: set[str]) -> float:
        return fmean(gold.fields[sense] in fields for sense in gold.senses[term])

    fields = _FOOD if domain == "recipes" else _CONCRETE
    senses = {sense for sense in gold.senses[parent] if gold.fields[sense] in fields}
    under = fmean(bool(gold.above(sense) & senses) for sense in gold.senses[child])
    if domain == "recipes":
        is_edible = min(share(parent, _EDIBLE), share(child, _EDIBLE)) > 0.5
        return under > 0 and is_edible and gold.judge(parent, child) is not None
    is_plain = share(parent, fields) > 0.5 and len(gold.senses[parent]) <= 4
    return is_plain and under > 0.5 and not share(child, _FOOD)


def draw(domain: str, index: TermIndex, data: Path, split: str = "test") -> list[SeedTree]:
    """Broad and narrow parents in turn. No ``"validation"`` parent is a ``"test"`` one."""
    gold, draws = golds.load(domain, data), random.Random(0)
    known, below = known_terms(index, gold), branches(domain, index, gold)
    parents = sorted(parent for parent in below if _FEWEST <= len(below[parent]) <= MOST)
    draws.shuffle(parents)
    kinds = [[p for p in parents if (len(below[p]) > _NARROW) == broad] for broad in (True, False)]
    parents.sort(key=lambda parent: kinds[parent not in kinds[0]].index(parent))
    left = parents[:TASKS] if split == "test" else parents[TASKS : 2 * TASKS]

    trees = []
    while left:
        tree: dict[str, list[str]] = {}
        shared = gold.ancestors(left[0])
        for parent in [left[0], *sorted(left[1:], key=lambda p: -len(gold.ancestors(p) & shared))]:
            taken = {*tree, *(child for children in tree.values() for child in children)}
            nested = any(parent in gold.ancestors(o) or o in gold.ancestors(parent) for o in tree)
            if len(tree) < _TOPICS_PER_TREE and not nested and parent not in taken:
                familiar = below[parent][: max(2 * _EXAMPLES, len(below[parent]) // 3)]
                familiar = [child for child in familiar if child not in taken]
                bare = len(tree) == _TOPICS_PER_TREE - 1 and len(trees) % 2
                tree[parent] = [] if bare else draws.sample(familiar, min(_EXAMPLES, len(familiar)))
                left.remove(parent)
        names = index.names
        trees.append({names[known[p]]: [names[known[c]] for c in tree[p]] for p in tree})
    return trees
