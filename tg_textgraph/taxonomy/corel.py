"""From a corpus and a seed taxonomy to a wider and deeper one."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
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
from tg_textgraph.encoders.cache import cache_folder
from tg_textgraph.encoders.choice import ENGLISH, encoder_for
from tg_textgraph.encoders.documents import load_encoder
from tg_textgraph.encoders.language_model import SMOLLM
from tg_textgraph.nn import hypernymy
from tg_textgraph.nn.relation import BERT, RelationClassifier
from tg_textgraph.ops.device import choose_device, seeded
from tg_textgraph.taxonomy.describe import describe
from tg_textgraph.taxonomy.discovery import discover
from tg_textgraph.taxonomy.draft import Draft
from tg_textgraph.taxonomy.growth import Growth
from tg_textgraph.taxonomy.io.assembly import MAX_DEPTH, Edge
from tg_textgraph.taxonomy.io.seeds import SeedSource, read_seeds, read_tree
from tg_textgraph.taxonomy.mining import MinedCorpus, Miner
from tg_textgraph.taxonomy.paper.procedure import Voting
from tg_textgraph.taxonomy.paper.votes import SentenceVotes
from tg_textgraph.taxonomy.ranked.clusters import Clusters
from tg_textgraph.taxonomy.ranked.judge import Judge
from tg_textgraph.taxonomy.ranked.models import Models
from tg_textgraph.taxonomy.ranked.procedure import Ranking
from tg_textgraph.taxonomy.subjects import Subjects, subject_topics
from tg_textgraph.taxonomy.tree import Taxonomy, name_key
from tg_textgraph.text.corpus import Corpus, Document, as_corpus
from tg_textgraph.text.language import language_shares
from tg_textgraph.text.terms.index import TermIndex

MAX_TERMS = 5000
_FEWEST_TERMS = 50
_GROWN_WIDTHS = (8, 50, 20)
_SUBJECT_WIDTHS = (14, 50, 20)
_PROPOSED_WIDTHS = (14, 4)
_MOST_ADAPTED = 200
_LEAST_ENGLISH = 1 / 3
# The options that only a run with seeds reads, and those that the paper's procedure does not.
_NEED_SEEDS = ("preset", "min_score", "relation_encoder", "language_model", "judge", "min_count")
_NOT_IN_THE_PAPER = ("language_model", "judge")

#: Names, or a description for each name.
Terms = Iterable[str] | Mapping[str, str]


@dataclass(kw_only=True, eq=False)
class CoRel:
    """Grows a seed taxonomy from English text, after Huang, Xie, Meng, Zhang and Han (2020).

    Args:
        preset: ``"paper"`` for the paper's procedure in place of the default one.
        depth: The deepest level that gets new nodes. First-layer topics are level 1.
        width: The most children to add to a node: one number, or one per level, of which the
            last also holds for deeper levels. By default 8, 50 and 20; without seeds, 14 and 4.
        min_score: The least probability of being right at which an edge is added. A first-layer
            topic may score 0.1 less, because it must also have children. The paper's procedure
            has a threshold of its own.
        relation_encoder: The relation classifier's encoder, by name or folder. ``"auto"`` is
            all-MiniLM-L6-v2, for which the head is pretrained, and for the paper's procedure BERT.
            The default procedure takes that one encoder, or ``None`` to do without a classifier.
        language_model: The causal language model that continues the seeds' lists, or ``None``.
        judge: Your own scorer, whose answers decide the edges. A
            :class:`~tg_textgraph.nn.RelationClassifier` is given sentences that mention both
            terms. Any other function or module is given a list of ``(parent, child)`` names, and
            returns a probability for each, or three logits as that classifier does.
        term_encoder: The sentence encoder that the default procedure compares names with.
            ``"auto"`` is all-MiniLM-L6-v2, or a multilingual one for a corpus in another language.
        min_count: The fewest mentions of a term. By default from 3 to 20, by the corpus's size.
        cache: A folder for mined terms and the models' work, ``True`` for the user's cache
            folder, or ``False``.
        device: Where the encoders run.
        seed: Decides everything random.
        progress: Whether to show progress on standard error.

    Attributes:
        relation_classifier_: The :class:`~tg_textgraph.nn.RelationClassifier` that scored the
            edges: your judge, or else one that was fitted to the seeds. It is ``None`` after a fit
            that used none.
        relation_pairs_: The seed edges, and then the pairs of seed siblings.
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
    min_score: float = 0.6
    relation_encoder: str | None = "auto"
    language_model: str | None = SMOLLM
    judge: Judge | None = None
    term_encoder: str = "auto"
    min_count: int | None = None
    cache: StrPath | bool = True
    device: str | torch.device = "auto"
    seed: int = 0
    progress: bool = False
    terms_: TermIndex = field(init=False, repr=False)
    relation_classifier_: RelationClassifier | None = field(init=False, repr=False)
    relation_pairs_: list[tuple[str, str]] = field(init=False, repr=False)
    _miner: Miner = field(init=False, repr=False, default_factory=Miner)

    def fit(
        self,
        texts: Corpus | Iterable[Document],
        seeds: SeedSource | None = None,
        *,
        ban: Sequence[str] = (),
        edges: Sequence[Edge] = (),
        expand: str | None = None,
        terms: Terms = (),
    ) -> Taxonomy:
        """Return a new taxonomy that holds the seeds, under their names and in their places.

        Args:
            texts: The corpus.
            seeds: A seed file or its text, nested dicts and lists, or an earlier result. With
                none, the result is a proposal of topics and subtopics that cover the corpus.
            ban: Terms to keep out of the taxonomy, and out of its clusters.
            edges: Corrections, each ``(parent, child)``. The child goes there, as a seed.
            expand: Add children to this one node, and grow nothing else.
            terms: Names to put under their likeliest parents in the grown tree, or a dict of
                names and their descriptions. They need not occur in the corpus. A name that the
                tree holds, or that was rejected from it, is left as it is.
        """
        self._check_options()
        ban = [ban] if isinstance(ban, str) else list(ban or ())
        edges = list(edges or ())
        if any(isinstance(edge, str) or len(edge) != 2 for edge in edges):
            raise InputError("edges must be a list of (parent, child) pairs.")
        wanted = _described(() if terms is None else terms)
        if seeds is None:
            if edges or expand or wanted:
                raise InputError("Edges, expand and terms need seeds.")
            return self._propose(as_corpus(texts), ban)
        if self.preset:
            unused = (
                _NOT_IN_THE_PAPER if wanted else (*_NOT_IN_THE_PAPER, "min_score", "term_encoder")
            )
            self._refuse(unused, "with the paper preset")
        corpus = as_corpus(texts)
        given = read_seeds(seeds)
        if both := [name for name in wanted if name_key(name) in map(name_key, ban)]:
            raise InputError(f"These terms are both banned and to be placed: {listing(both)}.")
        _check_english(corpus)
        device = choose_device(self.device)
        cache = cache_folder(self.cache)

        with seeded(self.seed, device), showing_progress(self.progress):
            aliases = [alias for node in given.taxonomy for alias in node.aliases]
            names = [*given.names, *aliases, *(name for edge in edges for name in edge)]
            mined = self._miner(corpus.texts, names, self.min_count, self.seed, cache)
            draft = Draft(mined.index, given, ban, edges, expand)
            self._check_draft(draft, expand)
            self.terms_ = mined.index
            procedure: Ranking | Voting
            if self.preset:
                draft.warn_of_idle_bans()
                procedure = self._voting(draft, device, cache)
                growth = Growth(draft, procedure, self._widths(_GROWN_WIDTHS), self.depth)
            else:
                models = self._models(self.language_model)
                procedure = self._ranking(draft, mined, models)
                growth = self._growth(procedure, corpus, models)
            growth.run(expand)
            draft.raise_problems()
            if wanted:
                self._place(draft, wanted, self._models())
            describe(draft, procedure, corpus.ids)
        return draft.taxonomy

    def rank_parents(
        self, terms: Terms, taxonomy: SeedSource, count: int = 5
    ) -> dict[str, list[tuple[str, float]]]:
        """Return each term's likeliest parents in a tree, each with its probability.

        It reads names and descriptions alone, so it needs no corpus and no ``fit``. The parent
        ``"ROOT"`` means that the term belongs under none of the topics. A parent whose name stands
        in several places is given by its path.

        Args:
            terms: Any names, or a dict of names and their descriptions. One that is in the tree
                already is not offered itself, or a node below itself.
            taxonomy: A :class:`Taxonomy`, a file, or seeds in any other form.
            count: The most parents to give for a term.
        """
        self._check_options()
        check_integer("count", count, 1)
        tree = read_tree(taxonomy)
        wanted = _described(terms)
        ranked = {}
        with showing_progress(self.progress):
            _, found = self._models().place(tree, wanted)
        labels = [tree.root.name, *tree.labels()]
        for term, chances in zip(wanted, found, strict=True):
            best = np.argsort(-chances, kind="stable")[: min(count, np.count_nonzero(chances))]
            ranked[term] = [(labels[node], float(chances[node])) for node in best]
        return ranked

    def _propose(self, corpus: Corpus, ban: Sequence[str]) -> Taxonomy:
        self._refuse(_NEED_SEEDS, "without seeds")
        self.relation_classifier_ = None
        self.relation_pairs_ = []
        widths = (self._widths(_PROPOSED_WIDTHS) * 2)[: min(self.depth, 2)]
        with showing_progress(self.progress):
            name = encoder_for(corpus.texts) if self.term_encoder == "auto" else self.term_encoder
            encoder = load_encoder(name, self.device, cache=self.cache, excerpts=True)
            return discover(corpus, encoder, widths, ban)

    def _ranking(self, draft: Draft, mined: MinedCorpus, models: Models) -> Ranking:
        """Return the default procedure, with its relation classifier adapted to the seeds."""
        features = models.features(mined)
        clusters = models.clusters(features)
        procedure = Ranking(draft, models.ranker(features), clusters, self.min_score)
        procedure.find_stand_ins(models.encode)
        edges, siblings = _seed_pairs(draft)
        if models.classifier and edges:
            models.classifier.adapt(edges, siblings)
        procedure.merge_synonyms()
        _keep_out_synonyms(draft, clusters)
        self.relation_classifier_ = models.classifier
        if isinstance(self.judge, RelationClassifier):
            self.relation_classifier_ = self.judge
        self.relation_pairs_ = edges + siblings
        return procedure

    def _growth(self, procedure: Ranking, corpus: Corpus, models: Models) -> Growth:
        """Return growth from terms, and from documents too where the seeds are their subjects."""
        draft = procedure.draft
        topics = [] if self.judge else subject_topics(draft, corpus, models.encode)
        if not topics:
            _report_absences(draft)
            draft.warn_of_idle_bans()
            return Growth(draft, procedure, self._widths(_GROWN_WIDTHS), self.depth)
        subjects = Subjects(draft, corpus, models.encode, topics, self.seed)
        if unrelated := subjects.unrelated_seeds():
            warnings.warn(
                f"No documents are about these seeds, which stay: {listing(unrelated)}.",
                stacklevel=3,
            )
        return Growth(draft, procedure, self._widths(_SUBJECT_WIDTHS), self.depth, subjects)

    def _voting(self, draft: Draft, device: torch.device, cache: Path | None) -> Voting:
        """Return the paper's procedure, with its relation classifier trained on the seeds."""
        encoder = BERT if self.relation_encoder == "auto" else self.relation_encoder
        classifier = RelationClassifier(encoder, mask_terms=True, max_length=32).to(device)
        votes = SentenceVotes(classifier, draft, cache)
        votes.fit(np.random.default_rng(self.seed))
        edges, siblings = _seed_pairs(draft)
        self.relation_classifier_ = classifier
        self.relation_pairs_ = edges + siblings
        return Voting(draft, votes, self.seed)

    def _place(self, draft: Draft, terms: dict[str, str], models: Models) -> None:
        """Add each term. Its score is the probability of the chosen parent or a node below that."""
        first: dict[str, str] = {}
        for name in terms:
            first.setdefault(name_key(name), name)
        new = {name: terms[name] for name in first.values() if not draft.holds(name)}
        placement, found = models.place(draft.taxonomy, new)
        doubtful = []
        for name, chances in zip(new, found, strict=True):
            best = int(chances.argmax())
            score = (placement.subtrees @ chances)[best] if best else chances[0]
            draft.add_name(placement.nodes[best], name, score).description = new[name]
            if score < self.min_score or not best:
                doubtful.append(name)
        if doubtful:
            warnings.warn(
                f"Check these terms, which fit no topic well: {listing(doubtful)}.", stacklevel=3
            )

    def _widths(self, default: Sequence[int] = _GROWN_WIDTHS) -> list[int]:
        width = default if self.width is None else self.width
        return list(width) if isinstance(width, Iterable) else [width]

    def _models(self, language_model: str | None = None) -> Models:
        """Return the default procedure's models, loaded. Placing terms takes no language model."""
        is_default = self.relation_encoder == "auto" or self.preset
        return Models.load(
            term_encoder=ENGLISH if self.term_encoder == "auto" else self.term_encoder,
            relation_encoder=hypernymy.ENCODER if is_default else self.relation_encoder,
            language_model=language_model,
            judge=self.judge,
            device=choose_device(self.device),
            folder=cache_folder(self.cache),
        )

    def _refuse(self, names: Sequence[str], when: str) -> None:
        """Raise if any of these options differs from its default."""
        given = [option(name) for name in names if getattr(self, name) != getattr(CoRel, name)]
        if given:
            raise InputError(f"{' and '.join(given)} would have no effect {when}. Leave that out.")

    def _check_options(self) -> None:
        check_choice("preset", self.preset, ["paper", None])
        check_integer("depth", self.depth, 1, MAX_DEPTH)
        for width in self._widths() or [-1]:
            check_integer("width", width, 0)
        check_seed(self.seed)
        if not isinstance(self.min_score, Real) or not 0 <= self.min_score <= 1:
            raise InputError(f"{option('min_score')} must be from 0 to 1, not {self.min_score!r}.")
        if self.judge is not None and not callable(self.judge):
            raise InputError("judge must be a function or a module.")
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
                f"{_FEWEST_TERMS} are needed. Add documents (a few thousand work well), "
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


def _keep_out_synonyms(draft: Draft, clusters: Clusters) -> None:
    """Keep the synonyms of the rejected names out of the tree."""
    for term in map(draft.index.find, draft.taxonomy.rejected):
        if term is not None:
            members = clusters(term, None)
            draft.free[members.terms[members.same >= 0.5]] = False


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


def _check_english(corpus: Corpus) -> None:
    shares = language_shares(corpus.texts)
    if shares and shares.get("en", 0) < _LEAST_ENGLISH:
        language = next(iter(shares))
        raise InputError(
            f"Seeds grow from English text alone, and this corpus seems to be in the language "
            f"{language!r}. Without seeds, topics are proposed from text in any language."
        )


def _seed_pairs(draft: Draft) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """Return the names of the seed edges, and those of the pairs of seed siblings."""
    names = draft.index.names
    edges = [(names[a], names[b]) for a, b in draft.seed_pairs()[:_MOST_ADAPTED]]
    siblings = [(names[a], names[b]) for a, b in draft.sibling_pairs()[:_MOST_ADAPTED]]
    return edges, siblings


def _described(terms: Terms) -> dict[str, str]:
    """Return each name with its description, which is empty if it has none."""
    names = [terms] if isinstance(terms, str) else list(terms)
    if odd := [name for name in names if not isinstance(name, str) or not name_key(name)]:
        raise InputError(f"Each term must be a name, and these are not: {listing(odd)}.")
    if len(names) > MAX_TERMS:
        raise InputError(f"There are {len(names):,} terms. Give at most {MAX_TERMS:,} at a time.")
    if not isinstance(terms, Mapping):
        return dict.fromkeys(names, "")
    if odd := [name for name in names if not isinstance(terms[name], str | None)]:
        raise InputError(f"The descriptions of these terms are not text: {listing(odd)}.")
    return {name: terms[name] or "" for name in names}
