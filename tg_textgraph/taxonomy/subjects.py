"""Growth from clusters of documents, for seeds that name what short documents are about.

A ticket about a "card not working" seldom holds a term for its subject, so no list of terms has the
subject's siblings. Here each cluster of documents is one subject, and a phrase of theirs names it.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import regex
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from tg_textgraph.taxonomy.describe import LONGEST_QUOTE, SENTENCES
from tg_textgraph.taxonomy.discovery import cluster
from tg_textgraph.taxonomy.draft import Draft
from tg_textgraph.taxonomy.naming import stem
from tg_textgraph.taxonomy.tree import Evidence, Node, name_key
from tg_textgraph.text.corpus import Corpus, plain_texts
from tg_textgraph.text.tokenize import english_stop_words

Encode = Callable[[list[str]], np.ndarray]

# A document of up to so many words has one subject.
_LONGEST_DOCUMENT = 20
# A name is a subject if its nearest documents have this mean cosine with it.
_LEAST_COSINE = 0.7
_NEAREST = 5
_COMPARED = 60
_MOST_DOCUMENTS = 20_000
# A cluster may stand under a topic that this share of its documents mention.
_LEAST_SHARE = 0.5
# A seed takes the clusters that are within this much of its best cosine.
_AS_NEAR = 0.03
# A cluster that is less near than this to a name is about something else.
_RELATED = 0.5
_PHRASES_READ, _TERMS = 24, 8
_LONGEST_PHRASE = 3
_FROM_TYPICAL = 0.04
# A new topic is used so often as a noun, and raises the documents' mean fit by this much.
_FEWEST_USES = 5
_LEAST_GAIN = 0.002
_AFTER_A_DETERMINER = regex.compile(
    r"(?<=\ban? |\b(?:the|my|this|our|your) )([\w-]+)(?: [\w-]+)?", regex.I
)
_WORD = regex.compile(r"[^\W\d_]{2,}(?: ups?\b)?")
_FILLERS = {"please", "need", "want", "would", "like", "get", "know", "tell", "help", "still"}
_SKIPPED = (english_stop_words() | _FILLERS) - {"not"}


class Subject(NamedTuple):
    """A cluster's documents, most typical first, its phrases, and its unit centroid."""

    rows: np.ndarray
    phrases: list[str]
    centroid: np.ndarray


def subject_topics(draft: Draft, corpus: Corpus, encode: Encode) -> list[Node]:
    """Return the first-layer topics whose seed children are the subjects of whole documents."""
    texts = _sample(corpus)[0]
    if np.median([len(text.split()) for text in texts]) > _LONGEST_DOCUMENT:
        return []
    counter = CountVectorizer(analyzer=_stems, binary=True)
    words = normalize(counter.fit_transform(texts))

    def nearness(name: str) -> float:
        overlap = (words @ counter.transform([name]).T).toarray()[:, 0]
        near = [texts[row] for row in np.argsort(-overlap, kind="stable")[:_COMPARED]]
        return np.sort(encode(near) @ encode([name])[0])[-_NEAREST:].mean()

    found = []
    for topic in draft.taxonomy.level(1):
        names = [child.name for child in topic.children if child.seed]
        # A lone noun is a thing that documents mention, however short they are.
        phrases = [name for name in names if len(_stems(name)) > 1]
        if 2 * len(phrases) > len(names) and np.mean(list(map(nearness, phrases))) >= _LEAST_COSINE:
            found.append(topic)
    return found


class Subjects:
    """Adds a corpus's subjects to a draft, each under a topic that most of its documents mention.

    Args:
        topics: The seed topics whose children are subjects.
    """

    def __init__(
        self,
        draft: Draft,
        corpus: Corpus,
        encode: Encode,
        topics: Sequence[Node],
        seed: int,
    ) -> None:
        self.draft = draft
        self.encode = encode
        self.topics = topics
        self.texts, self.ids = _sample(corpus)
        self.subjects = _find_subjects(self.texts, encode, seed)
        self._centroids = np.array([subject.centroid for subject in self.subjects])
        self._stems = CountVectorizer(analyzer=_stems, binary=True)
        self._in_documents = sparse.csc_array(self._stems.fit_transform(self.texts))

    def unrelated_seeds(self) -> list[str]:
        """Return the names of the seeds that neither a term nor a cluster stands for."""
        return [
            node.name
            for node in self.draft.absent
            if not self.draft.terms([node]) and self._cosines(node).max() < _RELATED
        ]

    def grows(self, topic: Node) -> bool:
        """Return whether a first-layer topic gets subjects: its seed children, if any, are such."""
        has_examples = any(child.seed for child in topic.children)
        return not has_examples or any(topic is other for other in self.topics)

    def add_topics(self, width: int) -> None:
        """Add the phrases that tell the most about the subjects, one at a time."""
        taxonomy = self.draft.taxonomy
        topics = [topic.name for topic in taxonomy.level(1)]
        refused = set(map(_key, [*taxonomy.rejected, *(node.name for node in taxonomy)]))
        nouns = [name for name in self._nouns() if _key(name) not in refused]
        self.encode(nouns)  # One batch is far quicker than a call for each.
        fits = {name: self._fit(name)[0] for name in nouns}
        sizes = np.array([len(subject.rows) for subject in self.subjects])
        covered = np.max([self._fit(name)[0] for name in topics], axis=0)
        for _ in range(width):
            taken = {word for name in topics for word in _stems(name)}
            fits = {name: fit for name, fit in fits.items() if taken.isdisjoint(_stems(name))}
            gains = {name: sizes @ np.maximum(fit - covered, 0) for name, fit in fits.items()}
            if max(gains.values(), default=0) < _LEAST_GAIN * sizes.sum():
                break
            name = max(gains, key=gains.__getitem__)
            own = fits[name] > covered
            share = np.average(self._fit(name)[1][own], weights=sizes[own])
            self.draft.add_name(taxonomy.root, name, share)
            covered = np.maximum(covered, fits[name])
            topics.append(name)

    def _nouns(self) -> list[str]:
        """Return the short phrases that often follow a determiner, in their commonest spelling."""
        spellings = Counter(
            phrase
            for text in self.texts
            for match in _AFTER_A_DETERMINER.finditer(text)
            for phrase in {match[1], match[0]}
            if " ".join(_words(phrase)) == phrase.lower().replace("-", " ")
        )
        uses = Counter[str]()
        for phrase, count in spellings.items():
            uses[_key(phrase)] += count
        commonest = _distinct([phrase for phrase, _ in spellings.most_common()])
        return [phrase for phrase in commonest if uses[_key(phrase)] >= _FEWEST_USES]

    def add_subtopics(self, parents: Sequence[Node], width: int) -> None:
        """Give these topics the subjects that no node stands for yet, the largest first."""
        taxonomy = self.draft.taxonomy
        topics = taxonomy.level(1)
        fits, shares = np.stack([self._fit(topic.name) for topic in topics], axis=1)
        owners = np.where(fits.max(axis=0) > 0, fits.argmax(axis=0), -1)
        is_new = self._unclaimed()
        for row, topic in enumerate(topics):
            own = np.flatnonzero(owners == row)
            if not any(topic is parent for parent in parents) or not len(own):
                continue
            if not topic.terms:
                phrases = [
                    self.subjects[position].phrases[rank] for rank in (0, 1, 2) for position in own
                ]
                topic.terms = _distinct([topic.name, *self._allowed(phrases)])[:_TERMS]
            if len(own) == 1 and not topic.children:  # The topic is the subject itself.
                continue
            for position in own[is_new[own]][: self.draft.room(topic, width)]:
                subject = self.subjects[position]
                node = self.draft.add_name(topic, subject.phrases[0], shares[row, position])
                self._describe(node, subject)

    def _unclaimed(self) -> np.ndarray:
        """Return which subjects are new. A subtopic that has one gets its phrases and evidence."""
        taxonomy = self.draft.taxonomy
        names = [name for node in taxonomy for name in (node.name, *node.aliases)]
        held = set(map(_key, [*names, *taxonomy.rejected]))
        is_new = np.array([_key(subject.phrases[0]) not in held for subject in self.subjects])
        for node in (node for topic in taxonomy.level(1) for node in topic.descendants()):
            cosines = self._cosines(node)
            if cosines.max() < _RELATED:
                continue
            if node.seed:
                is_new &= cosines < cosines.max() - _AS_NEAR
            if not node.terms:
                self._describe(node, self.subjects[cosines.argmax()])
        return is_new

    def _cosines(self, node: Node) -> np.ndarray:
        """Return each subject's cosine with a node's description, or else with its name."""
        return self._centroids @ self.encode([node.description or node.name])[0]

    def _describe(self, node: Node, subject: Subject) -> None:
        own = set(_stems(node.name))
        allowed = self._allowed(subject.phrases)
        phrases = [phrase for phrase in allowed if not own.issuperset(_stems(phrase))]
        node.terms = _distinct([node.name, *phrases])
        node.evidence = [
            Evidence(self.texts[row][:LONGEST_QUOTE], self.ids[row], [])
            for row in subject.rows[:SENTENCES]
        ]

    def _allowed(self, phrases: list[str]) -> list[str]:
        """Return the phrases that the user has not rejected, in any order of their words."""
        rejected = set(map(_key, self.draft.taxonomy.rejected))
        return [phrase for phrase in phrases if _key(phrase) not in rejected]

    def _fit(self, name: str) -> np.ndarray:
        """Return how well a name fits each subject, and the share of its documents that has it."""
        words = self._stems.transform([name]).indices
        mentions = self._in_documents[:, words].sum(axis=1) == max(len(set(_stems(name))), 1)
        shares = np.array([mentions[subject.rows].mean() for subject in self.subjects])
        cosines = self._centroids @ self.encode([name])[0]
        return np.array([np.where(shares >= _LEAST_SHARE, shares * cosines, 0), shares])


def _find_subjects(texts: list[str], encode: Encode, seed: int) -> list[Subject]:
    """Return clusters of the texts, largest first. Clusters that get one name are joined."""
    vectors = encode(texts)
    counter = CountVectorizer(analyzer=_phrases, binary=True)
    counts = sparse.csr_array(counter.fit_transform(texts))
    phrases = counter.get_feature_names_out()
    everywhere = counts.sum(axis=0)
    background = vectors.mean(axis=0)

    def subject(rows: np.ndarray) -> Subject:
        inside = counts[rows].sum(axis=0)
        lift = inside / len(rows) / (everywhere / len(texts))
        typical = np.where(inside > 1, inside * np.log(np.maximum(lift, 1)), 0)
        best = np.argsort(-typical, kind="stable")[:_PHRASES_READ]
        best = best[typical[best] > 0]
        mean = vectors[rows].mean(axis=0)
        centroid, contrast = normalize([mean, mean - background])
        if len(best):
            fit = encode(phrases[best].tolist()) @ (centroid + contrast) / 2
            best = best[np.argsort(-fit - _FROM_TYPICAL * np.log(typical[best]), kind="stable")]
        rows = rows[np.argsort(-vectors[rows] @ centroid, kind="stable")]
        return Subject(rows, _distinct(phrases[best].tolist())[:_TERMS], centroid)

    by_name: dict[str, list[np.ndarray]] = {}
    for rows in cluster(vectors, round(len(texts) ** 0.5), seed):
        if len((found := subject(rows)).phrases) >= 3:
            by_name.setdefault(_key(found.phrases[0]), []).append(rows)
    joined = [subject(np.concatenate(groups)) for groups in by_name.values()]
    return sorted(joined, key=lambda found: -len(found.rows))


def _sample(corpus: Corpus) -> tuple[list[str], list[str]]:
    """Return an even sample of the texts, and their ids."""
    step = len(corpus.texts) // _MOST_DOCUMENTS + 1
    return plain_texts(corpus.texts[::step]), list(corpus.ids[::step])


def _words(text: str) -> list[str]:
    """Return the words that say what a text is about, with "not", and "top up" as one."""
    text = regex.sub(r"\b\w+n['’]t\b|\bcannot\b", "not", text.lower())
    words = _WORD.findall(text.replace("-", " "))
    return [word for word in words if word.partition(" ")[0] not in _SKIPPED]


def _stems(text: str) -> list[str]:
    return [stem(word) for word in _words(text)]


def _phrases(text: str) -> list[str]:
    """Return the runs of up to three such words within a clause."""
    return [
        " ".join(words[start:stop])
        for words in map(_words, regex.split(r"[.,;:?!]", text))
        for start in range(len(words))
        for stop in range(start + 1, min(start + _LONGEST_PHRASE, len(words)) + 1)
        if words[stop - 1] != "not"
    ]


def _key(name: str) -> str:
    return " ".join(sorted(_stems(name))) or name_key(name)


def _distinct(names: list[str]) -> list[str]:
    """Return the first of each group of names that have the same words."""
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(_key(name), name)
    return list(first.values())
