"""The page of a filing, in a real browser."""

from dataclasses import replace

import pytest

from tests import toy
from tests.report.review import answer, choose, download, edit, press, selected, shown
from tg_textgraph.report import save_taxonomy_page
from tg_textgraph.taxonomy import assign
from tg_textgraph.taxonomy.filing.missing import Branch

MARKUP = "</script><script>window.ran = 1</script><img src=x>"
TEXTS = toy.documents(120)[::2]


@pytest.fixture(scope="module")
def filing():
    """Has no topic for the 30 vehicles."""
    tree = {"living": ["animal", "fruit"], "made": ["tool"]}
    texts = [f"{MARKUP} ticket{row}é {text}" for row, text in enumerate(TEXTS)]
    return assign(texts, tree, encoder=None)


@pytest.fixture
def page(filing, tmp_path, browse):
    save_taxonomy_page(filing.taxonomy, tmp_path / "a.html", filing=filing)
    page = browse(tmp_path / "a.html")
    page.click("#expand")
    return page


def counts(page):
    return dict(zip(shown(page), map(int, page.locator(".count").all_inner_texts()), strict=True))


def cited(page, kind):
    cites = page.locator(f"#detail .{kind} cite").all_inner_texts()
    return [int(cite.split()[1].rstrip(",")) for cite in cites]


def test_a_topic_shows_its_typical_and_doubtful_documents_and_where_the_rest_are(page, filing):
    assert counts(page) == {label: len(rows) for label, rows in filing.documents().items()}
    choose(page, "fruit")
    rows = filing.documents()["fruit"]
    assert (cited(page, "typical"), cited(page, "doubtful")) == (rows[:5], rows[::-1][:5])
    assert page.locator("#detail h3").all_text_contents() == [
        "Typical: 5 of 30",
        "Doubtful: 5 of 30",
    ]
    assert "The rest are in assignments.csv" in page.inner_text("#count")
    assert all(MARKUP in text for text in page.locator("#detail blockquote").all_inner_texts())
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]


def test_a_parents_own_documents_are_counted_apart(page):
    choose(page, "living")
    assert "60 documents: 0 of its own, and 60 in its subtopics" in page.inner_text("#count")
    assert {row % 4 for row in cited(page, "below")} == {0, 1}
    choose(page, "animal")
    edit(page, "g", place="living")
    assert "60 documents: 30 of its own, and 30 in its subtopics" in page.inner_text("#count")
    assert page.locator(".row:has([aria-current]) .own").inner_text() == "30 own"
    assert {row % 4 for row in cited(page, "typical") + cited(page, "doubtful")} == {0}


def test_the_counts_follow_the_edits(page):
    choose(page, "fruit")
    edit(page, "m", place="made")
    assert (counts(page)["living"], counts(page)["made"]) == (30, 60)
    press(page, "x")
    assert "30 fit nowhere, and 30 lost their topic" in page.inner_text("#summary")


def test_search_covers_the_documents_shown(page, filing):
    page.fill("#search", f"TICKET{filing.documents()['fruit'][-1]}E")
    assert (shown(page), selected(page)) == (["living", "fruit"], "fruit")
    assert page.locator("#detail .doubtful.match").count() == 1
    assert page.inner_text("#found") == "1 topic and 1 document found"
    assert page.is_hidden("#unfiled")
    page.fill("#search", "ticket3é")
    assert (shown(page), page.locator("#unfiled blockquote:visible").count()) == ([], 1)


def test_a_proposed_branch_goes_under_an_existing_topic(page, filing):
    assert page.locator("#unfiled blockquote").count() == 30
    page.get_by_role("button", name="Add as a topic").click()
    assert page.input_value("#name") == filing.missing[0].name
    assert (
        answer(page, name="transport", place="made") == "Added “transport” (1 topic) under “made”."
    )
    assert (counts(page)["made"], counts(page)["transport"]) == (60, 30)
    assert " 0 fit nowhere" in page.inner_text("#summary")
    assert "now in made > transport" in page.inner_text("#unfiled")
    assert download(page)["made > transport"].terms == filing.missing[0].terms


def test_a_document_with_several_topics_counts_once_in_their_parent(tmp_path, browse):
    sentences = [text.split(". ")[0] + "." for text in TEXTS]
    texts = [*sentences, *map("{} {}".format, sentences, sentences[1:])]
    tree = {"living": ["animal", "fruit"], "made": ["tool", "vehicle"]}
    filing = assign(texts, tree, encoder=None, multi_label=True)
    save_taxonomy_page(filing.taxonomy, tmp_path / "a.html", filing=filing)
    page = browse(tmp_path / "a.html")
    page.click("#expand")
    found = counts(page)
    assert found == {label: len(rows) for label, rows in filing.documents().items()}
    assert found["living"] < found["animal"] + found["fruit"]


def test_a_proposed_branch_brings_its_subtopics_and_their_documents(filing, tmp_path, browse):
    (branch,) = filing.missing
    parts = {"boats": branch.rows[:10], "cars": branch.rows[10:25]}
    children = [Branch(name, [name], rows, []) for name, rows in parts.items()]
    nested = replace(filing, missing=[branch._replace(children=children)])
    save_taxonomy_page(filing.taxonomy, tmp_path / "a.html", filing=nested)
    page = browse(tmp_path / "a.html")
    assert "Its subtopics: boats (10), cars (15)." in page.text_content("#unfiled")
    page.get_by_role("button", name="Add as a topic").click()
    assert "(3 topics)" in answer(page, name="transport", place="made")
    page.click("#expand")
    assert [counts(page)[name] for name in ("transport", "boats", "cars")] == [30, 10, 15]
    assert download(page)["made > transport > cars"].terms == ["cars"]
