"""Pages that show results. Nothing here knows how they were computed."""

from tg_textgraph.report.taxonomy_page import save_taxonomy_page

__all__ = ["save_taxonomy_page"]
