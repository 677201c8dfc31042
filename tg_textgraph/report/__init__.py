"""Self-contained HTML pages that show results."""

from tg_textgraph.report.classifier_page import save_classifier_page
from tg_textgraph.report.taxonomy_page import save_taxonomy_page

__all__ = ["save_classifier_page", "save_taxonomy_page"]
