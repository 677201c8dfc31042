"""The report, in a real browser."""

import csv
import io
import random
import re
from collections import Counter

import pytest

from tg_textgraph import TextGraphClassifier
from tg_textgraph.classify import Evaluation, suspect_labels
from tg_textgraph.cli import main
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


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    """An evaluation on classes that share words, each mostly with the next, and its saved files."""
    draw = random.Random(0)
    centres = {"low": 0, "middle": 9, "high": 22, "top": 40}
    labels = draw.choices(list(centres), k=800)
    texts = [
        " ".join(f"w{round(draw.gauss(centres[label], 8))}" for _ in range(4)) for label in labels
    ]
    corpus = Corpus(texts, labels, ["train"] * 500 + ["test"] * 300)
    evaluation = Evaluation.run(TextGraphClassifier(), corpus)
    folder = tmp_path_factory.mktemp("noisy")
    evaluation.classifier.save(folder)
    (folder / "test.txt").write_text("\n".join(texts[500:]))
    save_classifier_page(evaluation, folder / "page.html")
    return evaluation, folder


def test_the_thresholds_and_coverage_are_those_of_predict(noisy, browse, capsys):
    evaluation, folder = noisy
    page = browse(folder / "page.html")
    rows = [row.split("\t") for row in page.locator("#coverage tbody tr").all_inner_texts()]
    assert [row[0] for row in rows] == ["90%", "95%", "98%", "99%"]
    assert len({row[2] for row in rows}) > 2
    for target, threshold, coverage, precision, _ in rows:
        share = float(target[:-1]) / 100
        assert (
            threshold == f"{evaluation.classifier.model_.abstention._least_confidence(share):.4f}"
        )
        assert main(["predict", str(folder), str(folder / "test.txt"), f"--precision={share}"]) == 0
        given = [row["label"] for row in csv.DictReader(io.StringIO(capsys.readouterr().out))]
        right = [a == b for a, b in zip(given, evaluation.true, strict=True) if a]
        assert coverage == f"{len(right) / len(given):.1%}"
        assert precision == f"{sum(right) / len(right):.1%}"


def test_the_confused_pairs_are_ranked_with_their_examples(noisy, browse):
    evaluation, folder = noisy
    page = browse(folder / "page.html")
    both = list(zip(evaluation.true, evaluation.predicted, strict=True))
    counts = Counter(frozenset(pair) for pair in both if pair[0] != pair[1])
    ranked = [
        re.split(" and |: ", line) for line in page.locator("#pairs summary").all_inner_texts()
    ]
    assert [(frozenset(names), int(count)) for *names, count in ranked] == counts.most_common()
    row = evaluation.test_rows[both.index(tuple(ranked[0][:2]))]
    example = page.locator("#pairs blockquote:visible").first.inner_text()
    assert example == f"{evaluation.corpus.texts[row]} · document {row}"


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
    monkeypatch.setattr("tg_textgraph.report.confusions._MOST_CONFUSED_CLASSES", 3)
    names = ["apple", "boat", "cloud", "yak", "zebra"]
    tested = ["apple", "boat", "cloud"] * 2
    texts = [*names * 3, *(f"the {name}" for name in [*tested, "yak"])]
    corpus = Corpus(texts, [*names * 3, *tested, "zebra"], ["train"] * 15 + ["test"] * 7)
    save_classifier_page(Evaluation.run(TextGraphClassifier(), corpus), tmp_path / "page.html")
    matrix = section(tmp_path / "page.html", "confusion")
    assert re.findall(r"<tr><th>(\w+)", matrix) == ["apple", "yak", "zebra"]
    assert "2 classes and 0 mistakes" in matrix
