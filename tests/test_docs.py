"""Runs the manual's `python` blocks. Those marked `py` need a real corpus or a download."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCKS = [
    pytest.param(code, id=page.name)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for code in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
]


@pytest.mark.parametrize("code", BLOCKS)
def test_a_sample_runs_and_makes_a_valid_graph_or_classifier(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, names := {})
    if "classifier" in names:
        assert names["classifier"].predict(["The team won the match"]) == ["sport"]
    else:
        assert (names["data"] if "data" in names else names["dataset"][0]).validate()
