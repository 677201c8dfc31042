"""What a user does on the taxonomy's page, and what they see there."""

from tg_textgraph.taxonomy import Taxonomy


def shown(page):
    return page.locator(".name:visible").all_inner_texts()


def selected(page):
    """Return the selected topic's name, on which the tree, the toolbar and the panel must agree."""
    marked = page.locator("nav [aria-current]:visible").all_inner_texts()
    assert page.locator("#detail h2").all_inner_texts() == marked
    assert [page.inner_text("#selected")] == (marked or ["No topic is selected"])
    return next(iter(marked), None)


def choose(page, name):
    page.fill("#search", name)
    page.fill("#search", "")
    page.focus("nav [aria-current]")
    assert selected(page) == name


def press(page, key):
    """Press a key, and return what the page says of it."""
    page.keyboard.press(key)
    return page.inner_text("#message")


def answer(page, **fields):
    """Fill in the open form, and return its refusal, or else what the page says that it did."""
    for field, text in fields.items():
        page.fill(f"#{field}", text)
    page.keyboard.press("Enter")
    if not page.is_visible("dialog"):
        return page.inner_text("#message")
    problem = page.inner_text("#problem")
    page.keyboard.press("Escape")
    return problem


def edit(page, key, **fields):
    page.keyboard.press(key)
    return answer(page, **fields)


def download(page, path=None):
    with page.expect_download() as started:
        page.click("#download")
    if path:
        started.value.save_as(path)
    return Taxonomy.load(path or started.value.path())
