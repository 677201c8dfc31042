"""The report, in a real browser."""

import re

import pytest

from tg_textgraph import TextGraphClassifier
from tg_textgraph.classify import Evaluation, suspect_labels
from tg_textgraph.report import save_classifier_page
from tg_textgraph.text import Corpus, sample_corpus

MARKUP = "</title></svg><script>window.ran = 1</script><img src=x>"


def report(corpus, tmp_path, browse, **options):
    evaluation = Evaluation.run(TextGraphClassifier(), corpus, **options)
    save_classifier_page(evaluation, tmp_path / "report.html", MARKUP)
    return evaluation, browse(tmp_path / "report.html")


def test_every_section_shows_the_evaluation_and_markup_stays_text(tmp_path, browse):
    sample = sample_corpus()
    labels = [MARKUP if label == "food" else label for label in sample.labels]
    planted = f"{MARKUP} The goalkeeper saved a penalty"
    corpus = Corpus([*sample.texts, planted], [*labels, "science"], [*sample.splits, "test"])
    evaluation, page = report(corpus, tmp_path, browse)

    assert (page.title(), page.evaluate("window.ran")) == (MARKUP, None)
    rows = page.locator("#scores > table tbody tr").all_inner_texts()
    for row, scores in zip(rows, [evaluation.scores, evaluation.svm_scores], strict=True):
        assert f"{scores.accuracy:.1%}" in row
    assert page.locator("#curves polyline").count() == 3
    counts = page.locator("#confusion tbody td").all_inner_texts()
    assert (len(counts), sum(int(count or 0) for count in counts)) == (16, 29)
    assert "recipe" in page.locator("#words tr", has_text=MARKUP).inner_text()
    mistake = page.locator("#mistakes article", has_text="document 120")
    assert planted in mistake.inner_text()
    assert "goalkeeper" in mistake.locator("mark:not(.against)").all_inner_texts()

    assert page.locator("#map circle").count() == 29
    page.get_by_role("button", name="sport").click()
    assert page.locator("#map g:not(.faded) circle").count() == 7
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_without_test_rows_it_maps_the_training_rows(tmp_path, browse):
    corpus = Corpus(["red apple", "fast car"], ["fruit", "vehicle"])
    _, page = report(corpus, tmp_path, browse)
    assert "no labelled test rows" in page.locator("#scores").inner_text()
    assert page.locator("#map circle").count() == 2


def test_several_labels(tmp_path, browse):
    sample = sample_corpus()
    labels = [[label, "odd"][: 1 + row % 3 // 2] for row, label in enumerate(sample.labels)]
    _, page = report(Corpus(sample.texts, labels, sample.splits), tmp_path, browse)
    assert "the case for odd" in page.locator("#mistakes").inner_text()


def section(path, name):
    return re.search(f'<section id="{name}">.*?</section>', path.read_text(), re.DOTALL)[0]


@pytest.mark.parametrize("form", ["single", "lists", "hierarchy"])
def test_only_disputed_labels_are_suspects(tmp_path, form):
    texts = [f"{words} {row}" for row in range(15) for words in ("red apple pie", "fast old car")]
    labels = ["car", "car", *["fruit", "car"] * 14]
    labels = [[label] for label in labels] if form == "lists" else labels
    parents = {"fruit": "food", "food": None, "car": None} if form == "hierarchy" else None
    corpus = Corpus([*texts, "", ""], [*labels, *labels[2:4]])
    with pytest.warns(UserWarning, match="no usable word"):
        evaluation = Evaluation.run(TextGraphClassifier(hierarchy=parents), corpus, test_size=0)
    suspects = suspect_labels(evaluation.classifier, corpus)
    save_classifier_page(evaluation, tmp_path / "page.html", suspects=suspects)
    assert re.findall(r"document (\d+)", section(tmp_path / "page.html", "suspects")) == ["0"]


def test_the_matrix_of_many_classes_shows_a_rare_confused_pair(tmp_path, monkeypatch):
    monkeypatch.setattr("tg_textgraph.report.classifier_page._MOST_CONFUSED_CLASSES", 3)
    names = ["apple", "boat", "cloud", "yak", "zebra"]
    tested = ["apple", "boat", "cloud"] * 2
    texts = [*names * 3, *(f"the {name}" for name in [*tested, "yak"])]
    corpus = Corpus(texts, [*names * 3, *tested, "zebra"], ["train"] * 15 + ["test"] * 7)
    save_classifier_page(Evaluation.run(TextGraphClassifier(), corpus), tmp_path / "page.html")
    matrix = section(tmp_path / "page.html", "confusion")
    assert re.findall(r"<tr><th>(\w+)", matrix) == ["apple", "yak", "zebra"]
    assert "2 classes and 0 mistakes" in matrix
