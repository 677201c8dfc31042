"""Training several models on the same splits, label budgets and seeds."""

import json
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from functools import partial
from itertools import product
from typing import Any

from sklearn.base import clone
from sklearn.preprocessing import MultiLabelBinarizer

from tg_textgraph._errors import InputError, check_integer, check_seed, listing
from tg_textgraph._files import StrPath
from tg_textgraph._progress import progress_bar, showing_progress
from tg_textgraph.classify.estimator import TextGraphClassifier
from tg_textgraph.classify.evaluation.baseline import svm_predictions
from tg_textgraph.classify.evaluation.comparison import Comparison
from tg_textgraph.classify.evaluation.entrants import SVM, Grid, check_read_links, entrants
from tg_textgraph.classify.evaluation.held_out import Evaluation, labelled_test_rows
from tg_textgraph.classify.evaluation.logistic import Logistic
from tg_textgraph.classify.evaluation.protocol import Protocol, warn_of_overlap
from tg_textgraph.classify.evaluation.scores import Scores
from tg_textgraph.classify.evaluation.search import best_settings, is_search
from tg_textgraph.classify.evaluation.store import RunStore
from tg_textgraph.storage.outputs import check_folder
from tg_textgraph.text.corpus import Corpus, training_labels

Measure = Callable[[Evaluation], Mapping[str, Any]]


def compare(
    corpus: Corpus,
    models: Iterable[Any] | Mapping[str, Any],
    *,
    seeds: int | Iterable[int] = 3,
    label_share: float = 1.0,
    labels_per_class: int | None = None,
    transductive: bool | None = None,
    test_size: float | str = 0.2,
    out: StrPath | None = None,
    measure: Measure | None = None,
    progress: bool = False,
    search: Grid | None = None,
    **options: Any,
) -> Comparison:
    """Train and score each model once for each seed. A seed gives all models the same rows.

    Args:
        corpus: Its own test rows are used, if it has any.
        models: A list, or a dict by name. Each is a model's name, ``"svm"``, ``"logistic"`` (a
            regression on a frozen encoder), a factory, a ``TextGraphClassifier``, a search such as
            ``GridSearchCV`` over one, or any other scikit-learn estimator that reads texts.
        seeds: Their number, counted from 0, or the seeds themselves.
        label_share: Only this share of each class's training rows keep their label.
        labels_per_class: Only this many rows of each class keep their label. Under either limit,
            the other texts stay as unlabelled rows.
        transductive: Let the test texts into the graphs. By default, only under a preset.
        test_size: The share of labelled rows that each seed draws, if none is marked ``"test"``.
            Or ``"rest"``, to score every row that the budget of labels leaves out. With
            ``transductive``, those rows are also the unlabelled ones.
        out: A folder for the results. Each run is kept there, and is not repeated unless its rows,
            its options, the file that defines its factory, or the package's version has changed.
            If a run cannot be kept, a warning says why, and the results are still returned.
        measure: A function from a ``TextGraphClassifier``'s :class:`Evaluation` to more figures.
        progress: Whether to show progress on standard error.
        search: Values to try, such as ``{"graph_options__window": [5, 20]}``, for each classifier
            that takes them. Each run chooses on validation rows, and records its ``settings``.
        **options: Arguments of ``TextGraphClassifier``, for the models given by name or factory.

    Example:
        >>> from tg_textgraph.text import sample_corpus
        >>> found = compare(sample_corpus(), ["svm", "sgc"], seeds=2, labels_per_class=5)
        >>> len(found.to_dict()["models"]["sgc"]["accuracy"])
        2
    """
    if not isinstance(corpus, Corpus):
        raise InputError("compare takes a Corpus: use Corpus(texts, labels), or read_corpus(path).")
    protocol = Protocol(test_size, label_share, labels_per_class)
    chosen = _seeds(seeds)
    estimators = entrants(models, transductive, options, search or {})
    if corpus.links or corpus.nodes:
        check_read_links(estimators.values())
        with warnings.catch_warnings(action="ignore"):  # Training warns of unknown ids.
            corpus.as_links().checked()
    corpora = {seed: protocol.corpus(corpus, seed) for seed in chosen}
    if not all(map(labelled_test_rows, corpora.values())):
        raise InputError("There are no labelled test rows to score. Mark some, or raise test_size.")
    if out is not None:
        check_folder(out, "compare")
    warn_of_overlap(corpora[chosen[0]])
    _warn_of_wrapped(estimators, corpora[chosen[0]], bool(transductive))
    store = RunStore(out)
    paths = {
        (seed, name): store.path(corpora[seed], estimators[name], seed, measure)
        for seed, name in product(chosen, estimators)
    }
    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in estimators}
    with showing_progress(progress):
        steps = progress_bar("Comparing", "run", list(paths))
    with steps:
        for seed, name in steps:
            steps.set_postfix_str(f"{name}, seed {seed}")
            work = partial(_run, corpora[seed], estimators[name], seed, measure)
            runs[name].append(store.run(paths[seed, name], work))
    preset = options.get("preset")
    shared = {
        "preset": preset,
        "transductive": bool(preset if transductive is None else transductive),
    }
    found = Comparison(runs, {"seeds": chosen, **shared, **asdict(protocol)})
    if out is not None:
        try:
            found.save(out)
        except (InputError, OSError) as error:
            warnings.warn(f"The comparison is not saved: {error}", stacklevel=2)
    return found


def _seeds(seeds: int | Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        check_integer("seeds", seeds, 1, 1000)
    chosen = list(dict.fromkeys(seeds if isinstance(seeds, Iterable) else range(seeds)))
    check_integer("The number of seeds", len(chosen), 1)
    for seed in chosen:
        check_seed(seed)
    return list(map(int, chosen))


def _inner_classifiers(model: Any) -> list[str]:
    """Return the parameters of a scikit-learn estimator that hold one of our classifiers."""
    parameters = model.get_params() if hasattr(model, "get_params") else {}
    return [name for name, value in parameters.items() if isinstance(value, TextGraphClassifier)]


def _warn_of_wrapped(models: Mapping[str, Any], corpus: Corpus, transductive: bool) -> None:
    """Warn of a classifier inside another estimator, if that keeps part of the corpus from it."""
    wrapped = [
        k for k, model in models.items() if _inner_classifiers(model) and not is_search(model)
    ]
    has_more = transductive or None in corpus.labels or corpus.links or corpus.nodes
    if wrapped and has_more:
        warnings.warn(
            f"The classifier inside {listing(wrapped)} gets only the labelled training texts, "
            "without other rows or links. For those, give it alone or directly inside a search.",
            stacklevel=3,
        )


def _predict(model: Any, train: Corpus, test: Corpus, seed: int) -> list[Any]:
    """Return the labels that a scikit-learn estimator gives the test texts after training."""
    seeds = [name for name in model.get_params() if name.endswith("random_state")]
    seeds += [f"{name}__seed" for name in _inner_classifiers(model)]
    model = clone(model).set_params(**dict.fromkeys(seeds, seed))
    if not train.multi_label:
        return list(model.fit(train.texts, train.labels).predict(test.texts))
    columns = MultiLabelBinarizer()
    model.fit(train.texts, columns.fit_transform(train.labels))
    return list(map(frozenset, columns.inverse_transform(model.predict(test.texts))))


def _run(corpus: Corpus, model: Any, seed: int, measure: Measure | None) -> dict[str, Any]:
    """Train one model with one seed, and return its figures on the corpus's test rows."""
    started = time.perf_counter()
    evaluation = None
    chosen = {}
    if is_search(model):
        settings = best_settings(model, corpus, seed)
        model = clone(model.estimator).set_params(**settings)
        chosen["settings"] = {name: _plain(value) for name, value in settings.items()}
    if isinstance(model, TextGraphClassifier):
        evaluation = Evaluation(clone(model).set_params(seed=seed).fit(corpus), corpus)
        scores = evaluation.scores
    else:
        test = corpus.select(labelled_test_rows(corpus))
        train = corpus.select(i for i, y in training_labels(corpus, False).items() if y is not None)
        if model == SVM:
            predicted = svm_predictions(train, test.texts, seed)
        elif isinstance(model, Logistic):
            predicted = model.predictions(train, test.texts, seed)
        else:
            predicted = _predict(model, train, test, seed)
        scores = Scores.of(test.labels, predicted)
    assert scores is not None
    figures: dict[str, Any] = {
        "accuracy": scores.accuracy,
        "macro_f1": scores.macro_f1,
        "seconds": time.perf_counter() - started,
        **chosen,
    }
    if evaluation is not None:
        figures["calibration_error"] = evaluation.calibration_error
        figures["epochs"] = evaluation.classifier.history_.epochs
        if measure:
            figures.update(measure(evaluation))
    return figures


def _plain(value: Any) -> Any:
    """Return a setting as JSON holds it. Code is given by its name."""

    def describe(part: Any) -> Any:
        return part.tolist() if hasattr(part, "tolist") else getattr(part, "__name__", str(part))

    return json.loads(json.dumps(value, default=describe, skipkeys=True))
