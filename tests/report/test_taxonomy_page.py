"""The page, in a real browser."""

import pytest

from tests import toy
from tg_textgraph.report import save_taxonomy_page
from tg_textgraph.taxonomy import Evidence, Node, Taxonomy, assign

MARKUP = '"></template></script><script>window.ran = 1</script><img src=x>'


@pytest.fixture
def page(tmp_path, browse):
    evidence = [Evidence("A goat is an animal.", "d3", [[2, 6], [13, 19]])]
    goat = Node("goat", False, 0.9, ["goat", "billy"], evidence, [Node("ibex", False, 0.6)])
    odd = Node(MARKUP, False, 0.5, [MARKUP], [Evidence(MARKUP, MARKUP, [[0, 5]])], [Node("inner")])
    topics = [Node("Stone_Fruit"), Node("animal", children=[goat, Node("horse")]), odd]
    save_taxonomy_page(
        Taxonomy(Node("ROOT", children=topics), [MARKUP]), tmp_path / "a.html", MARKUP
    )
    return browse(tmp_path / "a.html")


def shown(page):
    return page.locator(".name:visible").all_inner_texts()


def test_the_tree_folds_and_shows_a_nodes_evidence(page):
    assert shown(page) == ["Stone_Fruit", "animal", MARKUP]
    page.get_by_label("Subtopics of animal").click()
    page.get_by_role("button", name="goat", exact=True).click()
    assert page.locator("#detail mark").all_inner_texts() == ["goat", "animal"]
    assert page.locator("#detail li").all_inner_texts() == ["goat", "billy"]
    assert "Document d3" in page.inner_text("#detail")
    page.click("#expand")
    assert len(shown(page)) == 7
    page.click("#collapse")
    assert len(shown(page)) == 3


def test_search_finds_names_and_cluster_terms(page):
    for query, expected in {
        "BILLY": ["animal", "goat"],
        "stone fruit": ["Stone_Fruit"],
        "zz": [],
    }.items():
        page.fill("#search", query)
        assert shown(page) == expected
    page.fill("#search", "")
    assert len(shown(page)) == 3


def test_markup_in_a_users_text_stays_text(page):
    page.locator(".name:visible").last.click()
    assert page.inner_text("#detail h2") == page.title() == MARKUP
    assert page.inner_text("#detail blockquote").count(MARKUP) == 2
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]


def test_a_filing_adds_counts_and_typical_documents(tmp_path, browse):
    texts = [f"{MARKUP} {text}" for text in toy.documents(60)[::2]]
    filing = assign(
        texts, {"living": ["animal", "fruit"], "made": ["tool", "vehicle"]}, encoder=None, min_fit=0
    )
    save_taxonomy_page(filing.taxonomy, tmp_path / "a.html", filing=filing)
    page = browse(tmp_path / "a.html")
    assert page.locator("nav .count").all_text_contents() == ["30", "15", "15"] * 2
    page.get_by_role("button", name="fruit", exact=True).click()
    typical = page.locator("#detail .typical").all_inner_texts()
    assert len(typical) == 5
    assert all(MARKUP in text and "under fruit for:" in text for text in typical)
