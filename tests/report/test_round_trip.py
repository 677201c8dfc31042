"""A whole review: grow a tree, edit it on the page, download it, run again, and file under it."""

import csv
import json

import pytest

from tests import toy
from tests.report.review import choose, download, edit, press
from tg_textgraph.cli import main
from tg_textgraph.taxonomy import Taxonomy

pytest.importorskip("nltk")


def test_a_review_outlasts_a_rerun_and_decides_the_filing(tmp_path, tiny_bert, browse):
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("\n".join(toy.documents()))
    seeds = tmp_path / "seeds.json"
    seeds.write_text(json.dumps(toy.SEEDS))
    grow = ["taxonomy", str(corpus), "--seeds", str(seeds), "--out", str(tmp_path / "tree")]
    grow += ["--term-encoder", tiny_bert, "--relation-encoder", "none", "--language-model", "none"]
    grow += ["--cache", str(tmp_path / "cache"), "--quiet"]
    assert main([*grow, "--width", "0"]) == 0

    page = browse(tmp_path / "tree/taxonomy.html")
    choose(page, "tool")
    press(page, "x")
    choose(page, "animal")
    edit(page, "r", name="livestock")
    edit(page, "t", name="vehicle", place="ROOT")
    download(page, seeds)

    assert main(grow) == 0
    grown = Taxonomy.load(tmp_path / "tree/taxonomy.json")
    assert [node.name for node in grown.level(1) if node.seed] == ["livestock", "fruit", "vehicle"]
    assert not {"tool", "hammer", "chisel"} & {term for node in grown for term in node.terms}
    added = [node.name for node in grown if not node.seed]
    page = browse(tmp_path / "tree/taxonomy.html")
    page.click("#expand")
    assert page.locator(".row:has(.new) .name").all_inner_texts() == added != []
    assert "tool with hammer, chisel" in page.text_content("#rejected")
    page.get_by_role("link", name="3 names rejected").click()
    page.get_by_label("Take back tool").click()
    download(page, seeds)

    flags = ["--taxonomy", str(seeds), "--encoder", "none", "--out", str(tmp_path / "filed")]
    assert main(["assign", str(corpus), *flags, "--quiet"]) == 0
    rows = list(csv.DictReader((tmp_path / "filed/assignments.csv").read_text().splitlines()))
    assert [row["level_1"] for row in rows[::2]] == ["livestock", "fruit", "tool", "vehicle"] * 100
