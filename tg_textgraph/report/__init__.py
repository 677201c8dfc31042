"""Pages that show results. Nothing here knows how they were computed."""

from tg_textgraph.report.classifier_page import save_classifier_page
from tg_textgraph.report.taxonomy_page import save_taxonomy_page

__all__ = ["save_classifier_page", "save_taxonomy_page"]
