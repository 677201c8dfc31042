"""Settings for ``sphinx-build docs build/manual``."""

from tg_textgraph import __version__ as release  # noqa: F401

project = html_title = "tg_textgraph"
copyright = "The tg_textgraph authors"
html_theme = "furo"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
napoleon_custom_sections = ["Shapes"]
napoleon_use_ivar = True
strip_signature_backslash = True  # Without it, attributes such as classes_ lose their underscore.
