"""Runs the manual's samples, on toy files under the names that they use, and a tiny BERT."""

import csv
import doctest
import io
import re
import shlex
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from tests import toy
from tg_textgraph.cli import main
from tg_textgraph.encoders.spans import SpanEncoder
from tg_textgraph.taxonomy.io.seeds import read_tree
from tg_textgraph.taxonomy.ranked.models import Models
from tg_textgraph.text import read_corpus, sample_corpus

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
# A text block directly below a block of commands shows what the last of them prints.
SHOWN = re.compile(r"^tg-textgraph (.*)\n```\n\n```text\n((?s:.*?))```", re.M)
REFUSALS = [
    pytest.param(command, message, id=name)
    for name, page in PAGES.items()
    for command, message in re.findall(r"^\$ tg-textgraph (.*)\n(error: .*\n)", page, re.M)
]


def is_as_shown(command, shown, printed):
    """Return whether the output matches a sample, in which ``...`` stands for omitted lines."""
    varying = r"in \d+\.\d s( on \w+)?| +\d+\.\d$"  # Seconds, and the device.
    if command.startswith("assign"):  # Its counts come from an encoder, which is a toy here.
        varying = r"\d+"
    printed = printed.replace("\r\n", "\n")
    shown, printed = (re.sub(varying, "#", text, flags=re.M) for text in (shown, printed))
    return doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)


def _papers(table):
    """Return the table with ids, and with a citation and an author from each row's own class."""
    table = table.assign(id=[f"p{row}" for row in table.index])
    authors = {"sport": "Lee; Ng", "food": "Kim", "science": "Roy", "business": "Ito"}
    return table.assign(cites=table.groupby("label").id.shift(), authors=table.label.map(authors))


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch, tiny_bert):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
    load = SpanEncoder.__init__
    monkeypatch.setattr(SpanEncoder, "__init__", lambda it, _, *rest: load(it, tiny_bert, *rest))
    small = partial(Models.load, relation_encoder=None, language_model=None)
    monkeypatch.setattr(Models, "load", lambda **given: small(**given | small.keywords))
    labelled = pd.DataFrame({"text": sample_corpus().texts, "label": sample_corpus().labels})
    labelled.to_csv("reviews.csv", index=False)
    labelled.assign(split=sample_corpus().splits).to_csv("huge.tsv", sep="\t", index=False)
    labelled[["text"]].to_csv("new.csv", index=False)
    _papers(labelled).to_csv("papers.csv", index=False)
    for name in ("abstracts.jsonl", "more.jsonl"):
        pd.DataFrame({"text": toy.documents()}).to_json(name, orient="records", lines=True)
    Path("new.txt").write_text(
        "The striker scored twice in the final\nRoast the garlic until it is soft\n"
    )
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
    if output:
        assert capsys.readouterr().out == output
    elif "classifier" in names:
        assert names["classifier"].predict(["The team won the match"]) == ["sport"]
    elif "parents" in names:
        assert names["scores"].mrr >= 0.5
    elif "dataset" in names and "held_out" in names:
        assert len(names["held_out"]) == int(names["dataset"][0].test_mask.sum()) > 0
    elif "taxonomy" in names:
        assert "shire horse" in names["taxonomy"]
        assert "donkey" not in names["taxonomy"]
    elif "grown" in names:
        assert len(names["grown"]["animal"].children) > 2
    elif "data" in names:
        assert names["data"].validate()
    else:
        assert names["logits"].shape == (1, 3)


@pytest.mark.parametrize("page", [name for name in PAGES if COMMANDS[name]])
def test_a_pages_commands_work_in_turn(page, capsys):
    samples = dict(SHOWN.findall(PAGES[page]))
    for command in COMMANDS[page]:
        words = shlex.split(command.partition(">")[0], comments=True)
        assert main(words) == 0, command
        printed = capsys.readouterr().out
        if command in samples:
            assert is_as_shown(command, samples[command], printed), f"{command}\n{printed}"
        if words[0] == "predict":
            assert len(list(csv.DictReader(io.StringIO(printed)))) == len(read_corpus(words[2]))
        if "--out" in words:
            assert list(Path(words[words.index("--out") + 1]).glob("*.json"))


@pytest.mark.parametrize(("command", "message"), REFUSALS)
def test_a_refusal_is_worded_as_shown(command, message, capsys):
    assert main(shlex.split(command)) == 2
    assert capsys.readouterr().err == message


def test_a_sample_may_differ_only_in_its_times():
    shown = "Training  sgc, in 0.2 s on cpu\n...\nAccuracy  100.00%\n"
    printed = "Training  sgc, in 11.5 s on cuda\n\nclass\nAccuracy  100.00%\n"
    assert is_as_shown("train", shown, printed)
    assert not is_as_shown("train", shown, printed.replace("100.00", "96.43"))
    assert SHOWN.findall(PAGES["classifying.md"])
