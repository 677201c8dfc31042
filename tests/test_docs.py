"""Runs the manual's samples, on toy files under the names that they use, and a tiny BERT."""

import csv
import io
import re
import shlex
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests import toy
from tg_textgraph.cli import main
from tg_textgraph.encoders.spans import SpanEncoder
from tg_textgraph.taxonomy.io.seeds import read_tree
from tg_textgraph.text import sample_corpus

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
BLOCKS = [
    pytest.param(code, output, id=name)
    for name, page in PAGES.items()
    for code, output in re.findall(r"```py\w*\n(.*?)```(?:\n\n```text\n(.*?)```)?", page, re.DOTALL)
]
COMMANDS = {name: re.findall(r"^tg-textgraph (.*)", page, re.M) for name, page in PAGES.items()}


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch, tiny_bert):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
    load = SpanEncoder.__init__
    monkeypatch.setattr(SpanEncoder, "__init__", lambda it, _, *rest: load(it, tiny_bert, *rest))
    labelled = pd.DataFrame({"text": sample_corpus().texts, "label": sample_corpus().labels})
    labelled.to_csv("reviews.csv", index=False)
    labelled.to_csv("huge.tsv", sep="\t", index=False)
    labelled[["text"]].to_csv("new.csv", index=False)
    for name in ("abstracts.jsonl", "more.jsonl"):
        pd.DataFrame({"text": toy.documents()}).to_json(name, orient="records", lines=True)
    Path("new.txt").write_text("\n".join(sample_corpus().texts))
    Path("topics.txt").write_text("leisure\n  sport\n  food\nwork\n  business\n  science\n")
    Path("seeds.txt").write_text("ROOT\tanimal fruit\nanimal\thorse sheep\nfruit\tapple pear\n")
    Path("mine.py").write_text(
        re.search(r"{code-block} python\n(.*?)```", PAGES["researching.md"], re.S)[1]
    )
    Path("glove.txt").write_text(
        "".join(
            f"{word} {len(word)} {i % 7}\n"
            for i, word in enumerate(["team", "goal", "oven", "bank"])
        )
    )
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    Path("result").mkdir()
    read_tree(["animal", "fruit"]).save("result/taxonomy.json")


@pytest.mark.parametrize(("code", "output"), BLOCKS)
def test_a_python_sample_makes_what_it_names(code, output, capsys):
    exec(code, names := {})
    if "classifier" in names:
        assert names["classifier"].predict(["The team won the match"]) == ["sport"]
    elif output:
        assert capsys.readouterr().out == output
    elif "parents" in names:
        assert names["scores"].mrr >= 0.5
    elif "taxonomy" in names:
        assert "shire horse" in names["taxonomy"]
        assert "donkey" not in names["taxonomy"]
    elif "data" in names:
        assert names["data"].validate()
    else:
        assert names["logits"].shape == (1, 3)


@pytest.mark.parametrize("page", [name for name in PAGES if COMMANDS[name]])
def test_a_pages_commands_work_in_turn(page, capsys):
    for command in COMMANDS[page]:
        words = shlex.split(command.partition(">")[0], comments=True)
        assert main(words) == 0, command
        printed = capsys.readouterr().out
        if words[0] == "predict":
            assert len(list(csv.DictReader(io.StringIO(printed)))) in (120, 800)
        if "--out" in words:
            assert list(Path(words[words.index("--out") + 1]).glob("*.json"))
