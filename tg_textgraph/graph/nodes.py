"""The mapping between a graph's nodes and its documents, words, topics and names."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tg_textgraph._errors import check_choice

NODE_TYPES = ("document", "word", "topic")


class Node(NamedTuple):
    type: str
    name: str


class Nodes:
    """The names of a graph's nodes: the documents in input order, then words, then topics.

    ``nodes[i]`` gives the type and name of node ``i``, and ``nodes.index("word", "oil")`` gives the
    number of a named node. The nodes of a corpus's node columns come last, with a type for each
    column. ``named`` has their names by type.
    """

    def __init__(
        self,
        documents: Sequence[str],
        words: Sequence[str],
        topics: int | Sequence[str] = 0,
        named: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.documents = list(documents)
        self.words = list(words)
        self.topics = list(map(str, range(topics) if isinstance(topics, int) else topics))
        self._names = dict(zip(NODE_TYPES, (self.documents, self.words, self.topics), strict=True))
        self.named = {type: list(names) for type, names in (named or {}).items()}
        self._names |= self.named

    def __len__(self) -> int:
        return sum(self.sizes)

    def __iter__(self) -> Iterator[Node]:
        return (Node(type, name) for type, names in self._names.items() for name in names)

    def __getitem__(self, node: int) -> Node:
        node = range(len(self))[node]
        type = next(type for type in self._names if node < self.slice(type).stop)
        return Node(type, self._names[type][node - self.slice(type).start])

    def __repr__(self) -> str:
        more = "".join(f", {len(names)} {type}" for type, names in self.named.items())
        return "Nodes({} documents, {} words, {} topics{})".format(*self.sizes[:3], more)

    @property
    def sizes(self) -> list[int]:
        """The numbers of documents, words and topics, and then of each column's names."""
        return [len(names) for names in self._names.values()]

    def slice(self, type: str) -> slice:
        """Return the slice of one type's nodes, for use as in ``out[nodes.slice("word")]``."""
        check_choice("type", type, self._names)
        start = sum(self.sizes[: list(self._names).index(type)])
        return slice(start, start + len(self._names[type]))

    def index(self, type: str, name: object) -> int:
        """Return the node number of a document id, a word, a topic or a column's name."""
        start = self.slice(type).start
        try:
            return start + self._names[type].index(str(name))
        except ValueError:
            raise KeyError(f"The graph has no {type} {name!r}.") from None
