"""From a corpus and a seed taxonomy to a wider and deeper one."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tg_textgraph._errors import (
    InputError,
    check_choice,
    check_integer,
    check_seed,
    listing,
    option,
)
from tg_textgraph._files import StrPath
from tg_textgraph._progress import showing_progress
from tg_textgraph.encoders.cache import cache_folder
from tg_textgraph.encoders.documents import load_encoder
from tg_textgraph.encoders.entailment import DEBERTA
from tg_textgraph.nn import hypernymy
from tg_textgraph.nn.relation import BERT, RelationClassifier
from tg_textgraph.ops.device import choose_device, seeded
from tg_textgraph.taxonomy.describe import describe
from tg_textgraph.taxonomy.discovery import discover
from tg_textgraph.taxonomy.draft import Draft
from tg_textgraph.taxonomy.io.assembly import MAX_DEPTH, Edge
from tg_textgraph.taxonomy.io.seeds import SeedSource, read_seeds, read_tree
from tg_textgraph.taxonomy.mining import Miner
from tg_textgraph.taxonomy.paper.procedure import Voting
from tg_textgraph.taxonomy.paper.votes import SentenceVotes
from tg_textgraph.taxonomy.ranked.models import Judge, Models
from tg_textgraph.taxonomy.ranked.procedure import Ranking
from tg_textgraph.taxonomy.tree import Node, Taxonomy, name_key
from tg_textgraph.text.corpus import Corpus, Document, as_corpus
from tg_textgraph.text.terms.index import TermIndex

MAX_TERMS = 5000
_FEWEST_TERMS = 50
_GROWN_WIDTHS, _PROPOSED_WIDTHS = (8, 50, 20), (14, 4)
_MOST_ADAPTED = 200


@dataclass(kw_only=True, eq=False)
class CoRel:
    """Grows a seed taxonomy from English text, after Huang, Xie, Meng, Zhang and Han (2020).

    Args:
        preset: ``"paper"`` for the paper's procedure in place of the default one.
        depth: The deepest level that gets new nodes. First-layer topics are level 1.
        width: The most children to add to a node: one number, or one per level, of which the
            last also holds for deeper levels. By default 8, 50 and 20; without seeds, 14 and 4.
        min_score: The least probability of being right at which an edge is added. The paper's
            procedure has a threshold of its own.
        relation_encoder: The relation classifier's encoder, by name or folder. ``"auto"`` is
            all-MiniLM-L6-v2, for which the head is pretrained, and for the paper's procedure BERT.
            The default procedure can do without a classifier: ``None``.
        entailment_model: The model that rereads the classifier's likeliest pairs, or ``None``.
        judge: Your own scorer, a function or a module, in place of the entailment model. Given a
            list of ``(parent, child)`` names, it returns a probability for each, or three logits
            as :class:`~tg_textgraph.nn.RelationClassifier` does. Its answers become the scores.
        term_encoder: The sentence encoder that the default procedure compares names with.
        min_count: The fewest mentions of a term. By default from 3 to 20, by the corpus's size.
        cache: A folder for mined terms and the models' work, ``True`` for the user's cache
            folder, or ``False``.
        device: Where the encoders run.
        seed: Decides everything random.
        progress: Whether to show progress on standard error.

    Attributes:
        relation_classifier_: The :class:`~tg_textgraph.nn.RelationClassifier`, adapted to
            the seeds.
        relation_pairs_: The pairs of terms that it was adapted to.
        terms_: The mined terms: a :class:`~tg_textgraph.text.TermIndex`.

    Example:
        >>> tree = {"seafood": ["shrimp", "salmon"], "vegetable": ["carrot", "leek"]}
        >>> parents = CoRel(cache=False).rank_parents(["lobster", "turnip"], tree)
        >>> {term: ranked[0][0] for term, ranked in parents.items()}
        {'lobster': 'seafood', 'turnip': 'vegetable'}
    """

    preset: str | None = None
    depth: int = 3
    width: int | Sequence[int] | None = None
    min_score: float = 0.7
    relation_encoder: str | None = "auto"
    entailment_model: str | None = DEBERTA
    judge: Judge | None = None
    term_encoder: str = hypernymy.ENCODER
    min_count: int | None = None
    cache: StrPath | bool = True
    device: str | torch.device = "auto"
    seed: int = 0
    progress: bool = False
    terms_: TermIndex = field(init=False, repr=False)
    _miner: Miner = field(init=False, repr=False, default_factory=Miner)
    _unlearned: Any = field(init=False, repr=False, default=None)

    def fit(
        self,
        texts: Corpus | Iterable[Document],
        seeds: SeedSource | None = None,
        *,
        ban: Sequence[str] = (),
        edges: Sequence[Edge] = (),
        expand: str | None = None,
        terms: Iterable[str] = (),
    ) -> Taxonomy:
        """Return a new taxonomy that holds the seeds, under their names and in their places.

        Args:
            texts: The corpus.
            seeds: A seed file or its text, nested dicts and lists, or an earlier result. With
                none, the result is a proposal of topics and subtopics that cover the corpus.
            ban: Terms to keep out of the taxonomy, and out of its clusters.
            edges: Corrections, each ``(parent, child)``. The child goes there, as a seed.
            expand: Add children to this one node, and grow nothing else.
            terms: Names to put under their likeliest parents in the grown tree. They need not
                occur in the corpus.
        """
        self._check_options()
        device, cache = choose_device(self.device), cache_folder(self.cache)
        ban, edges = [ban] if isinstance(ban, str) else list(ban or ()), list(edges or ())
        if any(isinstance(edge, str) or len(edge) != 2 for edge in edges):
            raise InputError("edges must be a list of (parent, child) pairs.")
        if seeds is None:
            if edges or expand or terms or self.preset:
                raise InputError("Edges, expand, terms and a preset need seeds.")
            with showing_progress(self.progress):
                encoder = load_encoder(self.term_encoder, device, cache=cache or False)
                plan = (self._widths(_PROPOSED_WIDTHS) * 2)[: min(self.depth, 2)], ban, self.seed
                return discover(as_corpus(texts), encoder, *plan)
        corpus, given = as_corpus(texts), read_seeds(seeds)
        wanted = _names(terms)
        if both := [name for name in wanted if name_key(name) in map(name_key, ban)]:
            raise InputError(f"These terms are both banned and to be placed: {listing(both)}.")

        with seeded(self.seed, device), showing_progress(self.progress):
            aliases = [alias for node in given.taxonomy for alias in node.aliases]
            names = [*given.names, *aliases, *(name for edge in edges for name in edge)]
            mined = self._miner(corpus.texts, names, self.min_count, self.seed, cache)
            self.terms_, draft = mined.index, Draft(mined.index, given, ban, edges)
            self._check_draft(draft, expand)
            # Models load first, so that a missing one is reported before any training.
            models = self._models() if wanted or not self.preset else None
            procedure: Ranking | Voting
            if models and not self.preset:
                procedure = Ranking(draft, models.ranker(mined), self.min_score)
                procedure.find_stand_ins(models.encode)
                _report_absences(draft)
                procedure.merge_synonyms()
                self._classifier = models.classifier
            else:
                procedure = self._voting(draft, device, cache)
            self._grow(draft, procedure, expand)
            draft.raise_problems()
            if models and wanted:
                self._place(draft, wanted, models)
        describe(draft, procedure, corpus.ids)
        edges, siblings = (
            [(draft.index.names[a], draft.index.names[b]) for a, b in pairs[:_MOST_ADAPTED]]
            for pairs in (draft.seed_pairs(), draft.sibling_pairs())
        )
        self.relation_pairs_ = edges + siblings
        self._unlearned = (edges, siblings) if edges and not self.preset else None
        return draft.taxonomy

    @property
    def relation_classifier_(self) -> RelationClassifier | None:
        """The ranker reads the seeds itself, so the head is fitted to them only for this."""
        if self._classifier and self._unlearned:
            self._classifier.adapt(*self._unlearned)
            self._unlearned = None
        return self._classifier

    def rank_parents(
        self, terms: Iterable[str], taxonomy: SeedSource, count: int = 5
    ) -> dict[str, list[tuple[str, float]]]:
        """For each term, its likeliest parents in a tree, each with its probability.

        It reads the names alone, so it needs no corpus and no ``fit``. The parent ``"ROOT"``
        means that the term belongs under none of the topics.

        Args:
            terms: Any names. One that is in the tree already is not offered itself, or a node
                below itself.
            taxonomy: A :class:`Taxonomy`, a file, or seeds in any other form.
            count: The most parents to give for a term.
        """
        self._check_options()
        check_integer("count", count, 1)
        tree, wanted, ranked = read_tree(taxonomy), _names(terms), {}
        with showing_progress(self.progress):
            placement, found = self._models().place(tree, wanted)
        for term, chances in zip(wanted, found, strict=True):
            best = np.argsort(-chances, kind="stable")[: min(count, np.count_nonzero(chances))]
            ranked[term] = [(placement.nodes[node].name, float(chances[node])) for node in best]
        return ranked

    def _place(self, draft: Draft, terms: list[str], models: Models) -> None:
        """A term's score is the probability that its parent is the chosen node, or one below it."""
        new = {name_key(term): term for term in reversed(terms) if not draft.holds(term)}
        placement, found = models.place(draft.taxonomy, names := list(new.values())[::-1])
        doubtful = []
        for name, chances in zip(names, found, strict=True):
            best = int(chances.argmax())
            score = (placement.subtrees @ chances)[best] if best else chances[0]
            draft.add_name(placement.nodes[best], name, score)
            doubtful += [name] * bool(score < self.min_score or not best)
        if doubtful:
            warnings.warn(
                f"Check these terms, which fit no topic well: {listing(doubtful)}.", stacklevel=3
            )

    def _grow(self, draft: Draft, procedure: Ranking | Voting, expand: str | None) -> None:
        taxonomy, widths = draft.taxonomy, self._widths()

        def fill(parents: list[Node], level: int) -> None:
            parents = [parent for parent in parents if draft.terms([parent])]
            if parents and (width := widths[min(level, len(widths) - 1)]):
                last = level + 1 >= self.depth or not widths[min(level + 1, len(widths) - 1)]
                draft.add(list(procedure.subtopics(parents, width, last)))

        only = None if expand is None else draft.node(expand)
        if only is not None and only is not taxonomy.root:
            tied = draft.terms([only])
            draft.add(
                proposals := list(procedure.subtopics([only], max(widths), True) if tied else ())
            )
            if not proposals:
                warnings.warn(
                    f"No term fits under {expand!r}. Give it a subtopic or two, or lower "
                    f"{option('min_score')}.",
                    stacklevel=3,
                )
            draft.finish()
            return
        found = [draft.index.names[term] for term in procedure.roots]
        taxonomy.root_terms = taxonomy.root_terms or found
        draft.free[procedure.roots] = False
        draft.add(procedure.topics(widths[0]) if widths[0] else [])
        for level in range(1, 1 if only else self.depth):
            fill(taxonomy.level(level), level)
        late = draft.finish()
        for level in range(1, 1 if only else self.depth):
            fill(late, level)
            late = [child for node in late for child in node.children]

    def _widths(self, default: Sequence[int] = _GROWN_WIDTHS) -> list[int]:
        width = default if self.width is None else self.width
        return list(width) if isinstance(width, Iterable) else [width]

    def _models(self) -> Models:
        encoder = hypernymy.ENCODER if self.relation_encoder == "auto" else self.relation_encoder
        named = self.term_encoder, encoder, self.entailment_model
        return Models.load(*named, self.judge, choose_device(self.device), cache_folder(self.cache))

    def _voting(self, draft: Draft, device: torch.device, cache: Path | None) -> Voting:
        encoder = BERT if self.relation_encoder == "auto" else self.relation_encoder
        classifier = RelationClassifier(encoder, mask_terms=True, max_length=32).to(device)
        self._classifier, votes = classifier, SentenceVotes(classifier, draft, cache)
        votes.fit(np.random.default_rng(self.seed))
        return Voting(draft, votes, self.seed)

    def _check_options(self) -> None:
        check_choice("preset", self.preset, ["paper", None])
        check_integer("depth", self.depth, 1, MAX_DEPTH)
        for width in self._widths() or [-1]:
            check_integer("width", width, 0)
        check_seed(self.seed)
        if not isinstance(self.min_score, Real) or not 0 <= self.min_score <= 1:
            raise InputError(f"{option('min_score')} must be from 0 to 1, not {self.min_score!r}.")
        if self.judge is not None and (self.preset or not callable(self.judge)):
            raise InputError("judge must be a function or a module, and takes no preset.")
        if self.min_count is not None:
            check_integer("min_count", self.min_count, 2)
        if self.preset and self.relation_encoder is None:
            raise InputError("The paper's procedure needs a relation_encoder.")

    def _check_draft(self, draft: Draft, expand: str | None) -> None:
        index, problems, pairs = draft.index, draft.problems, draft.seed_pairs()
        if len(index) < _FEWEST_TERMS:
            problems.insert(
                0,
                f"The corpus is too small to learn from: it gives {len(index)} terms, and "
                f"{_FEWEST_TERMS} are needed. Add English documents (a few thousand work well), "
                f"or lower {option('min_count')}.",
            )
        # The default procedure may yet find terms to stand in for absent seeds.
        problems += draft.absences() if self.preset or problems else []
        if self.preset and not pairs and not problems:
            problems.append(
                "No topic has a seed child for the paper's procedure to learn from. Give one two "
                "or three subtopics."
            )
        if expand is not None and draft.node(expand) is None:
            problems.append(f"{expand!r} cannot be expanded: it is not in the seeds.")
        silent = [
            f"{index.names[parent]} > {index.names[child]}"
            for parent, child in pairs
            if not index.cooccurrences(parent, child, 1)
        ]
        remark = f"No sentence mentions both ends of these seed edges: {listing(silent, 100)}."
        if silent and (problems or (self.preset and len(silent) == len(pairs))):
            problems.append(remark)
        draft.raise_problems()
        if silent and self.preset:
            warnings.warn(f"{remark} They stay, and teach the classifier nothing.", stacklevel=3)


def _report_absences(draft: Draft) -> None:
    if not draft.terms(draft.taxonomy):
        draft.problems += draft.absences() or ["None of them is in the corpus."]
        draft.raise_problems()
    if absences := draft.absences():
        warnings.warn(
            f"{' '.join(absences)} Such seeds stay, but get no children until they have an alias "
            "that the corpus uses.",
            stacklevel=3,
        )


def _names(terms: Iterable[str]) -> list[str]:
    names = [terms] if isinstance(terms, str) else list(terms)
    if odd := [name for name in names if not isinstance(name, str) or not name_key(name)]:
        raise InputError(f"Each term must be a name, and these are not: {listing(odd)}.")
    if len(names) > MAX_TERMS:
        raise InputError(f"There are {len(names):,} terms. Give at most {MAX_TERMS:,} at a time.")
    return list(dict.fromkeys(names))
