"""The tables of docs/papers.md. Each is a header and rows, and a cell without runs is empty."""

from collections.abc import Callable, Iterator
from statistics import fmean, median

from benchmarks.papers import plans, published
from benchmarks.papers.plans import ALL, PLANS
from benchmarks.papers.results import NAMES, Results, Runs, cell, interval, spread
from benchmarks.papers.setting import Setting

Table = Iterator[list[str]]
PEERS = {
    "tf-idf-lr": "TF-IDF, logistic regression",
    "tf-idf-svm": "TF-IDF, linear SVM",
    "fasttext": "fastText",
    "sgc": "SGC",
}
VARIANTS = ("Text-GCN-O", "Text-GCN-LDA", "G-GCN-O", "G-GCN-LDA")


def measured(results: Results) -> Table:
    yield ["Measured", *NAMES.values()]
    yield ["Text GCN", *(cell(results.of(Setting(name))) for name in ALL)]
    for model, title in PEERS.items():
        yield [title, *(cell(results.of_peer(name, model)) for name in ALL)]
    yield ["**Published**", *[""] * len(ALL)]
    for title, figures in published.ACCURACY.items():
        yield [title, *figures.split()]


def few_labels(results: Results) -> Table:
    plan = PLANS["few-labels"]
    yield ["Labels kept", *(f"{setting.labels:.0%}" for setting in plan.settings("r8"))]
    for name in plan.datasets:
        settings = plan.settings(name)
        yield [f"{NAMES[name]}, Text GCN", *(cell(results.of(setting)) for setting in settings)]
        epochs = (sorted(run["epochs"] for run in results.of(s).values()) for s in settings)
        yield [f"{NAMES[name]}, its epochs", *(", ".join(map(str, counts)) for counts in epochs)]
        yield [f"{NAMES[name]}, published", *published.FEW_LABELS[name].split()]
        svm = (results.of_peer(name, "tf-idf-svm", setting.labels) for setting in settings)
        yield [f"{NAMES[name]}, linear SVM", *map(cell, svm)]


def sweep(experiment: str, field: str, title: str) -> Callable[[Results], Table]:
    def table(results: Results) -> Table:
        plan = PLANS[experiment]
        yield [title, *(str(getattr(setting, field)) for setting in plan.settings("r8"))]
        for name in plan.datasets:
            yield [NAMES[name], *map(cell, results.alike(plan.settings(name)))]

    return table


def top_words(results: Results) -> Table:
    yield ["Class", "Top words"]
    for label, words in (results.embeddings("20ng") or {}).get("top_words", {}).items():
        yield [label, ", ".join(f"`` {word} ``" if "`" in word else word for word in words)]


def variants(results: Results) -> Table:
    yield ["", *NAMES.values()]
    yield ["Topics, where there are any", *(str(plans.variants(name)[1].topics) for name in ALL)]
    for number, title in enumerate(VARIANTS):
        yield [title, *(cell(results.of(plans.variants(name)[number])) for name in ALL)]
    yield ["Text-GCN-O, gated schedule", *(cell(results.of(Setting(n, "ungated"))) for n in ALL)]


def effects(results: Results) -> Table:
    def gains(name: str) -> dict[str, list[float]]:
        (plain, topical, gated, both), ungated = plans.variants(name), Setting(name, "ungated")
        return {
            "G-GCN-LDA over Text GCN": results.gains([both], [plain]),
            "Topics, over both models": results.gains([topical, both], [plain, gated]),
            "The gate and its schedule, over both graphs": results.gains(
                [gated, both], [plain, topical]
            ),
            "The schedule alone": results.gains([ungated], [plain]),
            "The gate alone": results.gains([gated], [ungated]),
        }

    yield ["Points gained", *NAMES.values(), "Over the corpora"]
    corpora = list(map(gains, ALL))
    for title in corpora[0]:
        row = [corpus[title] for corpus in corpora]
        yield [title, *map(interval, row), interval([fmean(seeds) for seeds in row if seeds])]


def best(results: Results) -> Table:
    yield ["", "Hidden size", "Topics", "G-GCN-LDA", "Over Text GCN"]
    for name in PLANS["best"].datasets:
        for setting in plans.best(name):
            figures = cell(results.of(setting)), interval(results.gains([setting], [Setting(name)]))
            yield [NAMES[name], str(setting.hidden), str(setting.topics), *figures]


def topics(results: Results) -> Table:
    def cells(runs: Runs) -> list[str]:
        if not runs:
            return ["", ""]
        chosen = sorted({run["topic_nodes"] for run in runs.values() if run["topics"] == "auto"})
        note = f", chose {' or '.join(map(str, chosen))}" if chosen else ""
        return [cell(runs) + note, f"{spread(runs, 'val_accuracy')['mean']:.2f}"]

    names = PLANS["topics"].datasets
    yield ["Topics", *(f"{NAMES[name]}{rows}" for name in names for rows in ("", ", validation"))]
    titles = "none", "as many as classes", *map(str, plans.TOPIC_COUNTS), '`"auto"`'
    columns = (results.alike(plans.topics(name)) for name in names)
    for title, *row in zip(titles, *columns, strict=True):
        yield [title, *(text for runs in row for text in cells(runs))]


def scaling(results: Results) -> Table:
    yield ["", "Scaling", "Of a document's degree", "Of a word's", "Text-GCN-LDA", "G-GCN-LDA"]
    for name in PLANS["scaling"].datasets:
        found = results.alike(settings := plans.scalings(name))
        for setting, plain, gated in zip(settings[:2], found[:2], found[2:], strict=True):
            if shares := [run["topic_share"] for run in plain.values()]:
                parts = [f"{100 * median(s[kind] for s in shares):.2g}%" for kind in shares[0]]
                yield [NAMES[name], setting.topic_scaling, *parts, cell(plain), cell(gated)]


TABLES: dict[str, Callable[[Results], Table]] = {
    "text-gcn": measured,
    "few-labels": few_labels,
    "window": sweep("window", "window", "Window"),
    "hidden": sweep("hidden", "hidden", "Hidden size"),
    "depth": sweep("depth", "layers", "Layers"),
    "top-words": top_words,
    "variants": variants,
    "effects": effects,
    "best": best,
    "topics": topics,
    "scaling": scaling,
    "gates": sweep("gates", "gate", "Gate"),
}
