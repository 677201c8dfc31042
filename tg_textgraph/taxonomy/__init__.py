"""Growing a seed taxonomy into a topical one."""

from tg_textgraph.taxonomy.corel import CoRel
from tg_textgraph.taxonomy.tree import Evidence, Node, Taxonomy

__all__ = ["CoRel", "Evidence", "Node", "Taxonomy"]
