"""From a corpus and a seed taxonomy to a wider and deeper one."""

import sys
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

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
from tg_textgraph.encoders.cache import VectorCache, cache_folder
from tg_textgraph.encoders.spans import SpanEncoder
from tg_textgraph.nn.relation import BERT, RelationClassifier
from tg_textgraph.ops.device import choose_device, seeded
from tg_textgraph.taxonomy.concepts import ConceptSpace
from tg_textgraph.taxonomy.describe import describe
from tg_textgraph.taxonomy.draft import Draft
from tg_textgraph.taxonomy.io.seeds import MAX_DEPTH, Edge, SeedSource, read_seeds
from tg_textgraph.taxonomy.paper.procedure import Voting
from tg_textgraph.taxonomy.paper.votes import SentenceVotes
from tg_textgraph.taxonomy.ranked.judge import PairJudge
from tg_textgraph.taxonomy.ranked.procedure import Ranking
from tg_textgraph.taxonomy.ranked.signals import Signals
from tg_textgraph.taxonomy.tree import Node, Taxonomy
from tg_textgraph.text.corpus import Corpus, Document, as_corpus
from tg_textgraph.text.terms.index import TermIndex

_FEWEST_TERMS = 50


@dataclass(kw_only=True, eq=False)
class CoRel:
    """Grows a seed taxonomy from English text, after Huang, Xie, Meng, Zhang and Han (2020).

    Args:
        preset: ``"paper"`` for the paper's procedure in place of the default one.
        depth: The deepest level that gets new nodes. First-layer topics are level 1.
        width: The most children to add to a node: one number, or one per level, of which the
            last also holds for deeper levels.
        relation_encoder: The masked language model of the relation classifier, by name or
            folder. The default procedure can do without: ``None``.
        term_encoder: The sentence encoder that the default procedure compares names with.
        min_count: The fewest mentions of a term. By default from 3 to 20, by the corpus's size.
        cache: A folder for the encoders' work, ``True`` for the user's cache folder, or ``False``.
        device: Where the encoders run.
        seed: Decides everything random.
        progress: Whether to show progress on standard error.

    Attributes:
        relation_classifier_: The trained :class:`~tg_textgraph.nn.RelationClassifier`.
        relation_pairs_: The pairs of terms that it was trained on.
        terms_: The mined terms: a :class:`~tg_textgraph.text.TermIndex`.
    """

    preset: str | None = None
    depth: int = 3
    width: int | Sequence[int] = (8, 30, 3)
    relation_encoder: str | None = BERT
    term_encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    min_count: int | None = None
    cache: StrPath | bool = True
    device: str | torch.device = "auto"
    seed: int = 0
    progress: bool = False
    terms_: TermIndex = field(init=False, repr=False)

    def fit(
        self,
        texts: Corpus | Iterable[Document],
        seeds: SeedSource,
        *,
        ban: Sequence[str] = (),
        edges: Sequence[Edge] = (),
        expand: str | None = None,
    ) -> Taxonomy:
        """Return a new taxonomy that holds the seeds, under their names and in their places.

        Args:
            texts: The corpus.
            seeds: A seed file or its text, nested dicts and lists, or an earlier result.
            ban: Terms to keep out of the taxonomy, and out of its clusters.
            edges: Corrections, each ``(parent, child)``. The child goes there, as a seed.
            expand: Add children to this one node, and grow nothing else.
        """
        self._check_options()
        device, cache = choose_device(self.device), cache_folder(self.cache)
        ban, edges = [ban] if isinstance(ban, str) else list(ban or ()), list(edges or ())
        if any(isinstance(edge, str) or len(edge) != 2 for edge in edges):
            raise InputError("edges must be a list of (parent, child) pairs.")
        corpus, given = as_corpus(texts), read_seeds(seeds)

        self._mine(corpus, [*given.names, *(name for edge in edges for name in edge)])
        draft = Draft(self.terms_, given, ban, edges)
        self._check_draft(draft, expand)

        with seeded(self.seed, device), showing_progress(self.progress):
            procedure = self._procedure(draft, device, cache)
            self._grow(draft, procedure, expand)
        names = self.terms_.names
        self.relation_pairs_ = [(names[a], names[b]) for a, b in procedure.training_pairs]
        draft.raise_problems()
        describe(draft, procedure.meanings(), procedure.space.clusters, corpus.ids)
        return draft.taxonomy

    def _mine(self, corpus: Corpus, names: list[str]) -> None:
        """The last run's terms serve again for the same texts, if they hold every name."""
        job = corpus.texts, self.min_count
        if job != getattr(self, "_mined", None) or None in map(self.terms_.find, names):
            if self.progress:
                print(f"Mining terms from {len(corpus):,} documents", file=sys.stderr)
            self.terms_ = TermIndex(corpus.texts, min_count=self.min_count, include=names)
            self._mined = job

    def _grow(self, draft: Draft, procedure: Ranking | Voting, expand: str | None) -> None:
        taxonomy, widths = draft.taxonomy, self._widths()

        def fill(parents: list[Node], level: int) -> None:
            if parents and (width := widths[min(level, len(widths) - 1)]):
                draft.add(list(procedure.subtopics(parents, width)))

        only = None if expand is None else draft.node(expand)
        if only is not None and only is not taxonomy.root:
            draft.add(proposals := list(procedure.subtopics([only], max(widths))))
            if not proposals:
                warnings.warn(
                    f"No term fits under {expand!r}. Give it a subtopic or two.", stacklevel=3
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
        if self.depth > 1 and not only:
            fill(late, 1)

    def _widths(self) -> list[int]:
        return list(self.width) if isinstance(self.width, Sequence) else [self.width]

    def _procedure(
        self, draft: Draft, device: torch.device, cache: Path | None
    ) -> Ranking | Voting:
        """Models load first, so that a missing one is reported before any training."""
        classifier = None
        if self.relation_encoder is not None:
            masked, head = (True, "linear") if self.preset else (False, "symmetric")
            classifier = RelationClassifier(
                self.relation_encoder, mask_terms=masked, head=head, max_length=32
            )
            classifier.to(device)
        self.relation_classifier_ = classifier
        if self.preset and classifier:
            votes = SentenceVotes(classifier, draft, cache)
            votes.fit(np.random.default_rng(self.seed))
            return Voting(draft, votes, self.seed)
        vectors = VectorCache(SpanEncoder(self.term_encoder).to(device), cache)
        concepts = draft.terms(node for node in draft.taxonomy if node.seed)
        space = ConceptSpace(draft.index, concepts, self.seed).fit()
        judge = PairJudge(classifier, draft, cache) if classifier else None
        ranking = Ranking(draft, signals := Signals(draft.index, space, vectors), judge)
        if judge:
            random = np.random.default_rng(self.seed)
            judge.fit(signals.patterns, ranking.fitness.type_similarity, random)
        return ranking

    def _check_options(self) -> None:
        check_choice("preset", self.preset, ["paper", None])
        check_integer("depth", self.depth, 1, MAX_DEPTH)
        for width in self._widths() or [-1]:
            check_integer("width", width, 0)
        check_seed(self.seed)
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
        if not pairs and not problems:
            problems.append(
                "No topic has a seed child to learn from. Give one two or three subtopics."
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
        if silent:
            outcome = "teach the classifier nothing" if self.preset else "count as given"
            warnings.warn(f"{remark} They stay, and {outcome}.", stacklevel=3)
