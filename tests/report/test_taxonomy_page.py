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


def download(page):
    with page.expect_download() as started:
        page.keyboard.press("d")
    return Taxonomy.load(started.value.path())


def answer(page, key, text):
    page.keyboard.press(key)
    page.fill("#answer", text)
    page.keyboard.press("Enter")


def test_a_review_by_keyboard_gives_the_tree_that_pythons_edits_do(page):
    expected = download(page)
    assert page.inner_text("#detail h2") == MARKUP  # The least certain comes first.
    page.keyboard.press("x")
    expected.reject(expected.root.children[2])
    answer(page, "r", "Wild goat")
    expected.rename("ibex", "Wild goat")
    answer(page, "m", "ROOT")
    expected.move("Wild goat", "ROOT")
    page.keyboard.press("n")
    page.keyboard.press("a")
    expected.accept("goat")
    answer(page, "g", "animal > horse")
    expected.merge("goat", "horse")
    assert download(page) == expected


def test_undo_and_a_refused_edit_leave_the_tree_as_it_was(page):
    before = download(page)
    page.get_by_role("button", name="animal", exact=True).click()
    answer(page, "m", "goat")
    assert "below" in page.inner_text("#problem")
    page.click("#cancel")
    page.click("#reject")
    assert "animal" not in shown(page)
    page.click("#undo")
    assert download(page) == before


def test_leaving_with_unsaved_edits_asks_first(page):
    leave = "!window.dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    assert not page.evaluate(leave)
    page.click("#accept")
    assert page.evaluate(leave)
    download(page)
    assert not page.evaluate(leave)


def test_unfiled_documents_are_shown_and_their_branch_can_be_added(tmp_path, browse):
    filing = assign(toy.documents(120)[::2], ["animal", "fruit", "tool"], encoder=None)
    save_taxonomy_page(filing.taxonomy, tmp_path / "a.html", filing=filing)
    page = browse(tmp_path / "a.html")
    assert page.locator("#unfiled blockquote").count() == 30
    page.get_by_role("button", name="Add as a topic").click()
    assert download(page).root.children[-1].terms == filing.missing[0].terms
