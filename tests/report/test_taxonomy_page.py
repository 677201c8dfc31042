"""The review of a grown tree, in a real browser."""

import copy
import random

import pytest

from tests.report.review import choose, download, edit, press, selected, shown
from tg_textgraph import InputError
from tg_textgraph.report import save_taxonomy_page
from tg_textgraph.taxonomy import Evidence, Node, Taxonomy
from tg_textgraph.taxonomy.draft import Draft
from tg_textgraph.taxonomy.io.assembly import MAX_DEPTH
from tg_textgraph.taxonomy.io.seeds import read_seeds, read_tree
from tg_textgraph.text import TermIndex

MARKUP = '"></template></script><script>window.ran = 1</script><img src=x>'
IS_IN_VIEW = "e => (box => box.top >= 0 && box.bottom <= innerHeight)(e.getBoundingClientRect())"


@pytest.fixture
def tree():
    evidence = [Evidence("A goat is an animal.", "d3", [[2, 6], [13, 19]])]
    goat = Node("goat", False, 0.9, ["goat", "billy"], evidence, [Node("ibex", False, 0.6)])
    odd = Node(MARKUP, False, 0.5, [MARKUP], [Evidence(MARKUP, MARKUP, [[0, 5]])], [Node("inner")])
    fruit = Node("Stone_Fruit", terms=["cherries", "pêche", "plum"])
    topics = [fruit, Node("animal", children=[goat, Node("horse")]), odd]
    return Taxonomy(Node("ROOT", children=topics), [MARKUP])


@pytest.fixture
def review(tmp_path, browse):
    def open_page(tree, **options):
        save_taxonomy_page(read_tree(tree), tmp_path / "a.html", MARKUP, **options)
        return browse(tmp_path / "a.html")

    return open_page


@pytest.fixture
def page(tree, review):
    return review(tree)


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
    assert (len(shown(page)), selected(page)) == (3, "animal")


def test_search_ignores_case_number_and_accents(page):
    for query, expected in {
        "BILLY": ["animal", "goat"],
        "horses": ["animal", "horse"],
        "stone-fruits": ["Stone_Fruit"],
        "cherry": ["Stone_Fruit"],
        "peches": ["Stone_Fruit"],
        "plüm": ["Stone_Fruit"],
        "(zz": [],
        "": ["Stone_Fruit", "animal", MARKUP],
    }.items():
        page.fill("#search", query)
        assert shown(page) == expected, query


def test_markup_in_a_users_text_stays_text(page):
    assert selected(page) == page.title() == MARKUP
    assert page.inner_text("#detail blockquote").count(MARKUP) == 2
    assert MARKUP in press(page, "x")
    page.reload()
    assert MARKUP in page.text_content("#rejected")
    assert page.evaluate("[window.ran, document.images.length]") == [None, 0]


def test_each_action_says_what_it_did_and_gives_the_tree_that_python_does(page, tree):
    assert press(page, "x") == f"Rejected “{MARKUP}” and its branch (2 topics)."
    tree.reject(tree.root.children[2])
    assert "Renamed “ibex” (1 topic) to “Wild goat”" in edit(page, "r", name="Wild goat")
    tree.rename("ibex", "Wild goat")
    assert edit(page, "t", name="markhor") == "Added “markhor” (1 topic) under “Wild goat”."
    tree.add("markhor", "Wild goat")
    assert "in the first layer" in edit(page, "t", name="tool", place="ROOT")
    tree.add("tool")
    choose(page, "Wild goat")
    assert (
        edit(page, "m", place="tool") == "Put “Wild goat” and its branch (2 topics) under “tool”."
    )
    tree.move("Wild goat", "tool")
    choose(page, "goat")
    assert press(page, "a") == "Accepted “goat” (1 topic)."
    assert edit(page, "g", place="animal > horse") == "Merged “goat” (1 topic) into “horse”."
    tree.merge("goat", "horse")
    assert download(page) == tree


def test_random_edits_give_the_tree_that_pythons_do(review):
    draw = random.Random(0)
    tree = read_tree({top: {"x": ["p", "q"], "y": ["p"], top + "z": []} for top in "abcdef"})
    for node in tree:
        node.seed = False
        node.terms = [node.name]
    page = review(tree)
    nodes = [tree.root, *tree]  # The page's keys are positions in this list.
    steps = []
    for number in range(120):
        key, target = draw.choices([key for key, node in enumerate(nodes) if node in tree], k=2)
        node = nodes[key]
        action = draw.choice(["reject", "restore", "move", "merge", "rename", "add", "add"])
        name = draw.choice(tree.rejected if action == "restore" and tree.rejected else "xypq")
        name = f"new{number}" if action == "add" else name
        arguments = {"reject": [node], "restore": [name], "rename": [node, name]}
        arguments["add"] = [name, nodes[target]]
        if action == "reject" and tree.root.children == [node]:
            continue
        try:
            added = getattr(tree, action)(*arguments.get(action, [node, nodes[target]]))
        except (InputError, KeyError):
            continue
        nodes += [added] if added else []
        steps.append({"action": action, "key": key, "targetKey": target, "name": name})
    assert len({step["action"] for step in steps}) == 6
    page.evaluate("steps => steps.forEach(act)", steps)
    assert download(page) == tree


def test_a_whole_branch_is_accepted_and_the_headers_counts_follow(page, tree):
    assert "7 topics: 4 given or accepted, in bold, and 3 undecided" in page.inner_text("#summary")
    choose(page, "animal")
    assert press(page, "b") == "Accepted 2 topics in the branch of “animal”."
    assert "7 topics: 6 given or accepted, in bold, and 1 undecided" in page.inner_text("#summary")
    tree.accept("animal", branch=True)
    assert download(page) == tree
    press(page, "x")
    assert "5 topics, all given or accepted. 2 names rejected" in page.inner_text("#summary")


def test_an_action_applies_to_the_topic_that_is_visibly_selected(page, tree):
    page.fill("#search", "nothing like it")
    assert (selected(page), page.is_disabled("#reject")) == (None, True)
    page.focus("#download")
    assert press(page, "x") == ""
    page.fill("#search", "horse")
    assert selected(page) == "horse"
    page.click("#reject")
    assert selected(page) is None  # The next topic to review is hidden by the search.
    page.fill("#search", "")
    page.get_by_role("button", name="Stone_Fruit", exact=True).click()
    page.keyboard.press("Tab")
    assert selected(page) == "animal"
    page.keyboard.press("x")
    assert download(page).rejected == ["horse", "animal", "goat", "ibex"]


def test_a_double_click_or_a_held_key_rejects_one_topic(page):
    page.dblclick("#reject")
    assert page.inner_text("#edits") == "1 edit, not yet downloaded"
    for _ in range(3):
        page.keyboard.down("x")
    page.keyboard.up("x")
    assert download(page).rejected == [MARKUP, "inner", "ibex"]


def test_skipped_topics_stay_skipped(page):
    assert "Skipped" in press(page, "n")
    assert selected(page) == "ibex"
    press(page, "a")
    assert selected(page) == "goat"
    page.reload()
    assert selected(page) == "goat"
    assert "1 to review and 1 skipped" in page.inner_text("#queue")
    press(page, "a")
    assert (selected(page), page.locator(".skipped").count()) == ("goat", 1)
    press(page, "n")
    assert selected(page) == MARKUP


@pytest.mark.parametrize("width", [1280, 360])
def test_the_toolbar_stays_in_view_and_covers_no_selected_row(review, width):
    page = review([f"topic {number}" for number in range(100)])
    page.set_viewport_size({"width": width, "height": 720})
    choose(page, "topic 99")
    press(page, "x")
    assert page.evaluate("scrollY") > 1000
    for name in ("#undo", "#message", "#download", "#reject"):
        assert page.locator(name).evaluate(IS_IN_VIEW)
    choose(page, "topic 50")
    is_on_top = "e => (b => document.elementFromPoint(b.x + 9, b.y + 9))(e.getBoundingClientRect())"
    assert page.locator("[aria-current]").evaluate(f"e => ({is_on_top})(e) === e")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_undo_and_a_refused_edit_leave_the_tree_as_it_was(page, tree):
    choose(page, "animal")
    assert "below" in edit(page, "m", place="goat")
    assert "No topic is called" in edit(page, "g", place="nowhere")
    press(page, "x")
    assert press(page, "u") == "Undone: Rejected “animal” and its branch (4 topics)."
    assert (selected(page), download(page)) == ("animal", tree)
    press(page, "y")
    assert "animal" not in shown(page)
    page.click("#reset")
    assert download(page) == tree
    press(page, "u")
    assert "animal" not in shown(page)


def test_edits_survive_a_reload_and_a_failed_download(page, tree):
    leave = "!window.dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    assert not page.evaluate(leave)
    press(page, "a")
    tree.accept(tree.root.children[2])
    assert page.evaluate(leave)
    with page.expect_download() as started:
        page.keyboard.press("d")
    started.value.delete()
    assert not page.evaluate(leave)
    page.reload()
    assert "Restored 1 edit" in page.inner_text("#message")
    press(page, "x")
    tree.reject("ibex")
    page.reload()
    assert page.inner_text("#edits") == "2 edits, not yet downloaded"
    assert download(page) == tree
    assert "Undone: Rejected “ibex”" in press(page, "u")


def test_kept_edits_reach_another_tab_but_no_other_tree(page, tree, review):
    other = page.context.new_page()
    other.goto(page.url)
    press(page, "x")
    other.get_by_text("another tab").wait_for()
    assert shown(other) == ["Stone_Fruit", "animal"]
    other.close()
    tree.add("tool")
    assert download(review(tree)) == tree


def test_a_browser_that_keeps_nothing_says_so(page):
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    press(page, "a")
    assert "cannot keep them" in page.inner_text("#edits")


def test_the_page_refuses_the_names_that_a_run_does(review):
    seeds = ["cherry", "ice cream", "Straße", "heart rate", "C++"]
    refused = ["", "_", "Cherries", "icecream", "ice-creams", "cherry's", "STRASSE", "HR"]
    allowed = ["cherry pie", "C", "rate"]
    text = "We saw the cherry, the cherries, the ice cream, the rate and the heart rate (HR)."
    index = TermIndex([text] * 5, include=seeds)

    def is_run_refused(name):
        try:
            tree = Taxonomy(Node("ROOT", children=[Node(seed) for seed in [*seeds, name]]))
            return bool(Draft(index, read_seeds(tree), [], []).problems)
        except InputError:
            return True

    assert list(filter(is_run_refused, refused + allowed)) == refused
    page = review(seeds)
    for name in [*refused, "ROOT", "a > b", *allowed]:
        assert edit(page, "t", name=name, place="ROOT").startswith("Added") == (name in allowed)
    assert "“cherry” is in the first layer already" in edit(page, "r", name="cherries")
    edit(page, "t", name="cherries")
    assert "already" in edit(page, "m", place="ROOT")
    assert len(read_tree(download(page))) == len(seeds) + len(allowed) + 1


def test_the_page_refuses_a_tree_that_is_too_deep_or_empty(review):
    page = review([" > ".join(f"n{level}" for level in range(MAX_DEPTH))])
    assert "at least one topic" in press(page, "x")
    assert "at most 20 levels" in edit(page, "t", name="deeper", place=f"n{MAX_DEPTH - 1}")


def test_new_nodes_are_marked_and_earlier_rejections_can_be_taken_back(tree, review):
    tree.reject("goat")
    tree.rejected.append("banned")
    earlier = copy.deepcopy(tree)
    tree.rename("animal", "beast")
    tree["horse"].children.append(Node("pony", False, 0.95))
    page = review(tree, earlier=earlier)
    assert (selected(page), "1 new in this run" in page.inner_text("#summary")) == ("pony", True)
    assert page.locator(".row:has(.new) .name").all_inner_texts() == ["pony"]
    page.click("#collapse")
    assert page.inner_text(".new") == "1 new below"

    page.get_by_role("link", name="3 names rejected").click()
    assert "goat under animal with ibex" in page.inner_text("#rejected")
    page.get_by_label("Take back goat").dblclick()
    assert page.inner_text("#message") == "Put “goat” and its branch (2 topics) back under “beast”."
    tree.restore("goat")
    assert download(page) == tree
    page.get_by_label("Take back banned").click()
    assert download(page).rejected == []
