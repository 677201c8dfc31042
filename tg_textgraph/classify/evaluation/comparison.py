"""The results of several models on the same seeds, as a table, as JSON and as LaTeX."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from scipy import stats

from tg_textgraph._files import StrPath
from tg_textgraph.storage.files import write_text
from tg_textgraph.storage.outputs import Outputs

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    | {"[": "{[}", "*": "{*}"}  # At a row's start, these would belong to the line break before.
)


@dataclass(frozen=True)
class Comparison:
    """The scores of several models on the same seeds, which print as a table.

    Attributes:
        runs: By model, a dict for each seed: ``accuracy`` and ``macro_f1`` from 0 to 1, and the
            ``seconds`` to train and to label the test rows. A ``TextGraphClassifier`` also has
            ``calibration_error`` and ``epochs``, and after a search the chosen ``settings``.
        protocol: The ``seeds``, and the options that chose the rows.
    """

    runs: dict[str, list[dict[str, Any]]]
    protocol: dict[str, Any]

    def difference(self, model: str, reference: str) -> tuple[float, float | None]:
        """Return a model's mean gain in accuracy over another, and the margin of its 95% interval.

        The runs are paired by seed, so the interval covers what a seed changes. If the corpus has
        its own test rows, it does not cover the chance in their choice. With one seed, the margin
        is ``None``.
        """
        pairs = zip(self.runs[model], self.runs[reference], strict=True)
        return paired_interval([mine["accuracy"] - other["accuracy"] for mine, other in pairs])

    def to_dict(self) -> dict[str, Any]:
        """Return a dict that has, under ``"models"``, each model's figures as lists by seed.

        A model's accuracy also has a ``mean`` and a ``deviation``, and a ``difference`` from the
        first model's, with a ``margin``.
        """
        first = next(iter(self.runs))
        models = {}
        for name, runs in self.runs.items():
            found: dict[str, Any] = {key: [run.get(key) for run in runs] for key in runs[0]}
            found["mean"], found["deviation"] = _spread(found["accuracy"])
            found["difference"], found["margin"] = self.difference(name, first)
            models[name] = found
        return {"models": models, "reference": first, **self.protocol}

    def to_latex(self) -> str:
        """Return the table as a LaTeX ``tabular``, for the package booktabs."""
        header, *rows = (
            " & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in self._table()
        )
        start = [r"\begin{tabular}{lrrrr}", r"\toprule"]
        end = [r"\bottomrule", r"\end{tabular}"]
        return "\n".join([*start, header, r"\midrule", *rows, *end])

    def save(self, folder: StrPath) -> None:
        """Write ``comparison.json`` and ``comparison.tex``, and lose no file of the user's."""
        with Outputs("compare", folder) as outputs:
            text = json.dumps(self.to_dict(), indent=1)
            write_text(outputs.folder / "comparison.json", text + "\n")
            write_text(outputs.folder / "comparison.tex", self.to_latex() + "\n")

    def __str__(self) -> str:
        rows = self._table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
            for name, *cells in rows
        ]
        return "\n".join([*lines, *self._choices()])

    def _choices(self) -> Iterator[str]:
        """Yield a line for each setting that a search chose, with its value under each seed."""
        for name, runs in self.runs.items():
            for key in dict.fromkeys(key for run in runs for key in run.get("settings", ())):
                values = ", ".join(str(run["settings"].get(key)) for run in runs)
                yield f"{name} chose {key.rpartition('__')[2]}: {values}"

    def _table(self) -> list[list[str]]:
        first = next(iter(self.runs))
        rows = [["Model", "Accuracy", "Macro-F1", f"Gain over {first} (95%)", "Seconds"]]
        for name, runs in self.runs.items():
            scores = (
                _points(*_spread([run[key] for run in runs])) for key in ("accuracy", "macro_f1")
            )
            gain = _points(*self.difference(name, first), sign="+") if name != first else ""
            rows.append([name, *scores, gain, f"{fmean(run['seconds'] for run in runs):.1f}"])
        return rows


def paired_interval(gains: Sequence[float]) -> tuple[float, float | None]:
    """Return the mean of the gains, and the margin of its 95% t-interval if there are several."""
    if len(gains) < 2:
        return fmean(gains), None
    margin = stats.t.ppf(0.975, len(gains) - 1) * stdev(gains) / len(gains) ** 0.5
    return fmean(gains), float(margin)


def _spread(values: list[float]) -> tuple[float, float | None]:
    return fmean(values), stdev(values) if len(values) > 1 else None


def _points(mean: float, spread: float | None, sign: str = "") -> str:
    return f"{100 * mean:{sign}.2f}" + ("" if spread is None else f" ± {100 * spread:.2f}")
