"""The order in which a draft grows: the first layer, and then one level at a time."""

import warnings
from dataclasses import dataclass

from tg_textgraph._errors import option
from tg_textgraph.taxonomy.draft import Draft
from tg_textgraph.taxonomy.paper.procedure import Voting
from tg_textgraph.taxonomy.ranked.procedure import Ranking
from tg_textgraph.taxonomy.subjects import Subjects
from tg_textgraph.taxonomy.tree import Node


@dataclass
class Growth:
    """Asks a procedure for new nodes, and adds them to a draft.

    Attributes:
        widths: The most children to add to a node, by level. The last holds for deeper levels.
        depth: The deepest level that gets new nodes.
        subjects: Clusters of documents, which give the first layer and some topics' children.
    """

    draft: Draft
    procedure: Ranking | Voting
    widths: list[int]
    depth: int
    subjects: Subjects | None = None

    def run(self, expand: str | None) -> None:
        """Grow the whole tree, or add children to the one node that is named."""
        only = None if expand is None else self.draft.node(expand)
        if only is None or only is self.draft.taxonomy.root:
            self._add_topics()
            self._fill(self.draft.taxonomy.level(1), 1 if only else self.depth)
            self._fill(self.draft.finish(), 1 if only else self.depth)
        else:
            self._expand(only)
            self.draft.finish()

    def _add_topics(self) -> None:
        draft = self.draft
        room = draft.room(draft.taxonomy.root, self.widths[0])
        if self.subjects:
            self.subjects.add_topics(room)
            return
        roots = self.procedure.roots
        if not draft.taxonomy.root_terms:
            draft.taxonomy.root_terms = [draft.index.names[term] for term in roots]
        draft.free[roots] = False
        draft.add(self.procedure.topics(room) if room else [])

    def _fill(self, topics: list[Node], depth: int) -> None:
        """Grow some first-layer topics down to a depth."""
        parents = topics
        if self.subjects:
            parents = [topic for topic in topics if not self.subjects.grows(topic)]
            width = self._width(1) if depth > 1 else 0
            self.subjects.add_subtopics(list(filter(self.subjects.grows, topics)), width)
        for level in range(1, depth):
            last = level + 1 == depth or not self._width(level + 1)
            self._add_children(parents, self._width(level), last)
            parents = [child for parent in parents for child in parent.children]

    def _expand(self, node: Node) -> None:
        before = len(node.children)
        if self.subjects and self.draft.level(node) == 1 and self.subjects.grows(node):
            self.subjects.add_subtopics([node], max(self.widths))
        else:
            self._add_children([node], max(self.widths), last=True)
        if len(node.children) == before:
            warnings.warn(f"Nothing was added to {node.name!r}. {self._remedy(node)}", stacklevel=4)

    def _remedy(self, node: Node) -> str:
        """Return what the user can do about a node that got no children."""
        if not max(self.widths):
            return f"Raise {option('width')} above 0."
        if not self.subjects and not self.draft.terms([node]):
            return "Give it an alias that the corpus uses, and that no other node has."
        return "No term fits there. Give it a subtopic or two as examples."

    def _add_children(self, parents: list[Node], width: int, last: bool) -> None:
        tied = [parent for parent in parents if self.draft.terms([parent])]
        if tied and width:
            self.draft.add(list(self.procedure.subtopics(tied, width, last)))

    def _width(self, level: int) -> int:
        """Return the most children to add to a node of this level."""
        return self.widths[min(level, len(self.widths) - 1)]
