"""Pretrains the relation classifier's head on public hierarchies.

The shipped head learns from all of them. With --held-out, the head sees nothing that the benchmarks
score: no MeSH, no name of WordNet's food or of a scored branch or SemEval tree, and no pair of
terms that recipes, 20NG or the encyclopedia has. That head gives the ranker its training features,
and the benchmarks their figures. It is fitted on a sample of the names and a third of the draws,
so it is weaker than the shipped one.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

from benchmarks import gold as golds
from benchmarks.gold import normalise
from benchmarks.taxonomy import domains, hierarchies, tasks
from benchmarks.taxonomy.hierarchies import Hierarchy
from tg_textgraph.nn.hypernymy import SHIPPED, HypernymyHead

ABOVE, BELOW, SAME, UNRELATED = range(4)
#: How many concepts of each hierarchy are drawn. Each gives about five pairs.
DRAWS = {"wordnet": 10**6, "mesh": 250_000, "shopify_product": 50_000, "esco_occupations": 12_000}
_HELD_OUT_SHARE = 1 / 3
_NEIGHBOURS = 30
_BATCH = 512
_HAS_BFLOAT16 = torch.cpu.get_capabilities().get("avx512_bf16", False)


def draw_pairs(
    tree: Hierarchy, number: dict[str, int], vectors: torch.Tensor, count: int
) -> Iterator[tuple[int, int, int]]:
    """``(first, second, relation)``. Unrelated pairs are mostly neighbours of related ones."""
    draws, senses = random.Random(0), defaultdict(list)
    for concept, names in tree.names.items():
        for name in names:
            senses[name].append(concept)
    ancestors = {concept: tree.ancestors(concept) for concept in tree.names}
    size = Counter(above for found in ancestors.values() for above in found)
    # A singular and its plural have each other's senses.
    by_term = defaultdict(set)
    for name, concepts in senses.items():
        by_term[normalise(name)].update(concepts)
    own = {name: by_term[normalise(name)] for name in senses}
    above = {name: set().union(*(ancestors[c] for c in own[name])) for name in senses}
    names = list(senses)
    table = vectors[[number[name] for name in names]]
    nearest = torch.cat([(part @ table.T).topk(_NEIGHBOURS).indices for part in table.split(1024)])
    neighbours = dict(zip(names, nearest.tolist(), strict=True))

    def relation(first: str, second: str) -> int:
        found = own[first] & above[second], own[second] & above[first], own[first] & own[second]
        return next((kind for kind in (SAME, ABOVE, BELOW) if found[kind]), UNRELATED)

    def name_of(concepts: list[str]) -> str:
        choices = concepts and tree.names[draws.choice(concepts)]
        return draws.choice(choices[:1] * 2 + choices or names) if choices else draws.choice(names)

    def near(name: str) -> str:
        return names[draws.choice(neighbours[name])]

    # Short names are the common ones, and a name of many senses says little of any one.
    weights = [len(senses[name]) ** -0.5 / len(name.split()) for name in names]
    for child in draws.choices(names, weights, k=count):
        concept = draws.choice(senses[child])
        if not (found := {c: d for c, d in ancestors[concept].items() if tree.names[c]}):
            continue
        chances = [0.75**distance / (1 + size[c] / 1500) for c, distance in found.items()]
        (upper,) = draws.choices(list(found), chances)
        parent = name_of([upper])
        siblings = [c for p in tree.parents[upper] for c in tree.children[p]]
        other = name_of(siblings) if draws.random() < 0.5 else near(parent)
        pairs = [(parent, child), (parent, near(child)), (other, child), (near(child), child)]
        pairs += [(parent, draws.choice(names))] if draws.random() < 0.7 else []
        pairs += [(name_of([concept]), child)] if draws.random() < 0.3 else []
        yield from ((number[a], number[b], relation(a, b)) for a, b in pairs if a != b)


def fit_head(
    trees: dict[str, Hierarchy],
    encode: Callable[[list[str]], np.ndarray],
    hidden_pairs: tuple[set[str], ...] = (),
    share: float = 1,
) -> HypernymyHead:
    """Return a head that is fitted to that ``share`` of the draws.

    No pair is learned whose names are both in one of the sets ``hidden_pairs``.
    """
    names = sorted({n for tree in trees.values() for ns in tree.names.values() for n in ns})
    number = {name: row for row, name in enumerate(names)}
    vectors = F.normalize(torch.from_numpy(encode(names)).float())
    drawn = (
        pair
        for key, tree in trees.items()
        for pair in draw_pairs(tree, number, vectors, int(share * DRAWS[key]))
    )
    pairs = torch.from_numpy(np.fromiter(drawn, np.dtype((np.int64, 3))))
    for terms in hidden_pairs:
        inside = torch.tensor([normalise(name) in terms for name in names])
        pairs = pairs[~inside[pairs[:, :2]].all(1)]
    print(f"{len(names):,} names; pairs by relation: {pairs[:, 2].bincount().tolist()}", flush=True)

    torch.manual_seed(0)
    head, batches = HypernymyHead(), pairs[torch.randperm(len(pairs))].split(_BATCH)
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=0.1, fused=True)
    rate = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, len(batches), pct_start=0.05)
    for batch in batches:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=_HAS_BFLOAT16):
            first, second = head.encode(vectors[batch[:, :2].T.flatten()]).chunk(2)
            logits = head.relations(head.hidden(first, second))
        F.cross_entropy(logits.float(), batch[:, 2]).backward()
        optimizer.step()
        rate.step()
    return head.eval()


def scored_terms(data: Path, parents: set[str]) -> set[str]:
    """SemEval's names, WordNet's foods, and all that WordNet has at or below the parents."""
    wordnet = golds.wordnet(data)
    terms = {name for name in wordnet.known if wordnet.ancestors(name) & parents}
    terms |= wordnet.terms_of(s for s, field in wordnet.fields.items() if field == "noun.food")
    for tree in tasks.SEMEVAL:
        terms |= {normalise(n) for e in golds.read_rows(data / f"{tree}.tsv.gz") for n in e}
    return terms | parents


def main() -> None:
    parser = domains.parser(__doc__)
    parser.add_argument("--held-out", action="store_true")
    arguments = parser.parse_args()
    trees, hidden, path = hierarchies.load(arguments.data), [], SHIPPED
    if arguments.held_out:
        parents, path = set(), domains.held_out_head(arguments)
        for domain in ("recipes", "20ng", "encyclopedia"):
            index = domains.mined(domain, arguments.data).index
            hidden.append(set(map(normalise, index.names)))
            parents |= {normalise(p) for t in tasks.drawn(domain) for p in t}
        terms = scored_terms(arguments.data, parents)
        trees = {name: tree.without(terms) for name, tree in trees.items() if name != "mesh"}
        trees["wordnet"] = trees["wordnet"].abridged()
    share = _HELD_OUT_SHARE if arguments.held_out else 1
    head = fit_head(trees, domains.encoder(), tuple(hidden), share)
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(head.half().state_dict(), path)


if __name__ == "__main__":
    main()
