"""Training several models on the same splits, label budgets and seeds."""

import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from functools import partial
from itertools import product
from typing import Any

from sklearn.base import clone
from sklearn.preprocessing import MultiLabelBinarizer

from tg_textgraph._errors import InputError, UnknownOptionError, check_integer, check_seed
from tg_textgraph._files import StrPath
from tg_textgraph._progress import progress_bar, showing_progress
from tg_textgraph.classify.estimator import TextGraphClassifier
from tg_textgraph.classify.evaluation.baseline import svm_predictions
from tg_textgraph.classify.evaluation.comparison import Comparison
from tg_textgraph.classify.evaluation.held_out import Evaluation, labelled_test_rows
from tg_textgraph.classify.evaluation.protocol import Protocol, warn_of_overlap
from tg_textgraph.classify.evaluation.scores import Scores
from tg_textgraph.classify.evaluation.store import RunStore
from tg_textgraph.classify.plan import make_plan
from tg_textgraph.storage.outputs import check_folder
from tg_textgraph.text.corpus import Corpus, training_labels

SVM = "svm"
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
    **options: Any,
) -> Comparison:
    """Train and score each model once for each seed. A seed gives all models the same rows.

    Args:
        corpus: Its own test rows are used, if it has any.
        models: A list, or a dict by name. Each is a model's name, ``"svm"``, a factory, a
            ``TextGraphClassifier``, or any other scikit-learn estimator that reads texts.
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
    estimators = _estimators(models, transductive, options)
    corpora = {seed: protocol.corpus(corpus, seed) for seed in chosen}
    if not all(map(labelled_test_rows, corpora.values())):
        raise InputError("There are no labelled test rows to score. Mark some, or raise test_size.")
    if out is not None:
        check_folder(out, "compare")
    warn_of_overlap(corpora[chosen[0]])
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


def _estimators(models: Any, transductive: bool | None, options: dict[str, Any]) -> dict[str, Any]:
    """Return the models by name, after checking the options of each."""
    if isinstance(models, str):
        raise InputError("models must be a list or a dict, not one string.")
    named = list(models.items() if isinstance(models, Mapping) else ((None, m) for m in models))
    mode = {} if transductive is None else {"transductive": transductive}
    plain = [model for _, model in named if not (model == SVM or hasattr(model, "fit"))]
    made = iter(_classifiers(plain, options | mode))
    found = {}
    for name, model in named:
        if not (model == SVM or hasattr(model, "fit")):
            model = next(made)
        if isinstance(model, TextGraphClassifier):
            model = clone(model).set_params(**mode)
            own_name = make_plan(model.get_params(deep=False)).options.model
        else:
            own_name = SVM if model == SVM else type(model).__name__
        if (name := str(name or own_name)) in found:
            raise InputError(f"Two models are called {name!r}. Give a dict, with a name for each.")
        found[name] = model
    if not found:
        raise InputError("There are no models to compare.")
    return found


def _classifiers(models: list[Any], options: dict[str, Any]) -> list[TextGraphClassifier]:
    """Return a classifier for each model, with those graph and model options that it takes."""
    groups = {group: options.get(group) or {} for group in ("graph_options", "model_options")}
    bare = TextGraphClassifier(**{k: v for k, v in options.items() if k not in groups})
    found = [clone(bare).set_params(model=model) for model in models]
    for group, given in groups.items():
        for name, value in given.items():
            refusals = []
            for classifier in found:
                try:
                    tried = clone(classifier).set_params(**{f"{group}__{name}": value})
                    make_plan(tried.get_params(deep=False)).check_effects()
                except UnknownOptionError as refusal:
                    refusals.append(refusal)
                    continue
                except InputError:  # It may need a later option. If not, it is raised again.
                    pass
                classifier.set_params(**{f"{group}__{name}": value})
            if refusals and len(refusals) == len(found):
                raise refusals[0]
    return found


def _predict(model: Any, train: Corpus, test: Corpus, seed: int) -> list[Any]:
    """Return the labels that a scikit-learn estimator gives the test texts after training."""
    model = clone(model).set_params(
        **{k: seed for k in model.get_params() if k.endswith("random_state")}
    )
    if not train.multi_label:
        return list(model.fit(train.texts, train.labels).predict(test.texts))
    columns = MultiLabelBinarizer()
    model.fit(train.texts, columns.fit_transform(train.labels))
    return list(map(frozenset, columns.inverse_transform(model.predict(test.texts))))


def _run(corpus: Corpus, model: Any, seed: int, measure: Measure | None) -> dict[str, Any]:
    """Train one model with one seed, and return its figures on the corpus's test rows."""
    started = time.perf_counter()
    evaluation = None
    if isinstance(model, TextGraphClassifier):
        evaluation = Evaluation(clone(model).set_params(seed=seed).fit(corpus), corpus)
        scores = evaluation.scores
    else:
        test = corpus.select(labelled_test_rows(corpus))
        train = corpus.select(i for i, y in training_labels(corpus, False).items() if y is not None)
        if model == SVM:
            predicted = svm_predictions(train, test.texts, seed)
        else:
            predicted = _predict(model, train, test, seed)
        scores = Scores.of(test.labels, predicted)
    assert scores is not None
    figures: dict[str, Any] = {
        "accuracy": scores.accuracy,
        "macro_f1": scores.macro_f1,
        "seconds": time.perf_counter() - started,
    }
    if evaluation is not None:
        figures["calibration_error"] = evaluation.calibration_error
        figures["epochs"] = evaluation.classifier.history_.epochs
        if measure:
            figures.update(measure(evaluation))
    return figures
