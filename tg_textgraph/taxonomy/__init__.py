"""Growing a seed taxonomy into a topical one, and filing documents under it."""

from tg_textgraph.taxonomy.corel import CoRel
from tg_textgraph.taxonomy.dataset import TaxonomyDataset
from tg_textgraph.taxonomy.filing.assignment import assign
from tg_textgraph.taxonomy.filing.result import Assignment, Filing
from tg_textgraph.taxonomy.io.seeds import read_tree
from tg_textgraph.taxonomy.metrics import PlacementScores, TaxonomyScores
from tg_textgraph.taxonomy.tree import Evidence, Node, Taxonomy

__all__ = [
    "Assignment",
    "CoRel",
    "Evidence",
    "Filing",
    "Node",
    "PlacementScores",
    "Taxonomy",
    "TaxonomyDataset",
    "TaxonomyScores",
    "assign",
    "read_tree",
]
