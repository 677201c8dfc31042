"""The models of a comparison, made from names, factories and estimators, and checked."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from tg_textgraph._errors import InputError, UnknownOptionError
from tg_textgraph.classify.estimator import TextGraphClassifier
from tg_textgraph.classify.evaluation.logistic import Logistic
from tg_textgraph.classify.evaluation.search import check_candidates, is_search
from tg_textgraph.classify.plan import Plan, make_plan

SVM = "svm"
LOGISTIC = "logistic"
#: By a parameter's name, as ``set_params`` takes it, the values to try.
Grid = Mapping[str, Sequence[Any]]


def entrants(
    models: Any, transductive: bool | None, options: dict[str, Any], grid: Grid
) -> dict[str, Any]:
    """Return the models by name, after checking the options of each."""
    if isinstance(models, str):
        raise InputError("models must be a list or a dict, not one string.")
    named = list(models.items() if isinstance(models, Mapping) else ((None, m) for m in models))
    mode = {} if transductive is None else {"transductive": transductive}
    made = iter(_classifiers([model for _, model in named if _is_plain(model)], options | mode))
    found = {}
    for name, model in named:
        own_name = model if model in (SVM, LOGISTIC) else type(model).__name__
        if _is_plain(model):
            model = next(made)
        if isinstance(model, TextGraphClassifier):
            model = clone(model).set_params(**mode)
            own_name = _plan(model).options.model
        elif is_search(model):
            model = clone(model)
            model.estimator.set_params(**mode)
        elif model == LOGISTIC:
            model = Logistic.of(options)
        if (name := str(name or own_name)) in found:
            raise InputError(f"Two models are called {name!r}. Give a dict, with a name for each.")
        found[name] = model
    if not found:
        raise InputError("There are no models to compare.")
    found |= _searches(found, grid)
    for search in filter(is_search, found.values()):
        check_candidates(search)
    return found


def check_read_links(models: Iterable[Any]) -> None:
    """Refuse a corpus with links if one of our classifiers among the models cannot use them."""
    for model in models:
        classifier = model.estimator if is_search(model) else model
        if isinstance(classifier, TextGraphClassifier):
            _plan(classifier).check_reads_links()


def _is_plain(model: Any) -> bool:
    """Return whether the model is a name or a factory for a ``TextGraphClassifier``."""
    return not (model in (SVM, LOGISTIC) or hasattr(model, "fit"))


def _plan(classifier: TextGraphClassifier) -> Plan:
    return make_plan(classifier.get_params(deep=False))


def _classifiers(models: list[Any], options: dict[str, Any]) -> list[TextGraphClassifier]:
    """Return a classifier for each model, with those graph and model options that it takes."""
    groups = {group: options.get(group) or {} for group in ("graph_options", "model_options")}
    bare = TextGraphClassifier(**{k: v for k, v in options.items() if k not in groups})
    found = [clone(bare).set_params(model=model) for model in models]
    for group, given in groups.items():
        for name, value in given.items():
            for classifier in _takers(found, f"{group}__{name}", [value]):
                classifier.set_params(**{f"{group}__{name}": value})
    return found


def _searches(models: Mapping[str, Any], grid: Grid) -> dict[str, GridSearchCV]:
    """Return a search for each classifier that takes a part of the grid, over that part."""
    ours = [model for model in models.values() if isinstance(model, TextGraphClassifier)]
    if grid and not ours:
        raise InputError(
            "None of these models has settings to search. The baselines tune their own."
        )
    for name, values in grid.items():
        if isinstance(values, str) or not isinstance(values, Iterable) or not len(values):
            raise InputError(f"search must give a list of values for {name}, not {values!r:.60}.")
        if name.partition("__")[0] not in ours[0].get_params(deep=False):
            raise InputError(
                f"The classifier has no parameter {name!r} to search. Name an option with its "
                "group, as in graph_options__window."
            )
    takers = {name: _takers(ours, name, values) for name, values in grid.items()}
    searches = {}
    for name, model in models.items():
        if own := {key: list(values) for key, values in grid.items() if model in takers[key]}:
            searches[name] = GridSearchCV(model, own)
    return searches


def _takers(
    classifiers: list[TextGraphClassifier], name: str, values: Iterable[Any]
) -> list[TextGraphClassifier]:
    """Return the classifiers that take a parameter. If there are some, one of them must."""
    found = []
    refusals = []
    for classifier in classifiers:
        try:
            for value in values:
                _plan(clone(classifier).set_params(**{name: value})).check_effects()
        except UnknownOptionError as refusal:
            refusals.append(refusal)
            continue
        except InputError:  # It may need a later option. If not, it is raised again.
            pass
        found.append(classifier)
    if refusals and not found:
        raise refusals[0]
    return found
