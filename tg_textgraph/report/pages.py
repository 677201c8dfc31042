"""The rendering of HTML templates, with all users' text escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader

from tg_textgraph._files import StrPath
from tg_textgraph.storage.files import write_text


def write_page(template: str, path: StrPath, **values: Any) -> None:
    pages = Environment(
        loader=PackageLoader("tg_textgraph.report", ""),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    write_text(path, pages.get_template(template).render(**values))
