"""The figures of docs/papers.md."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.figure import Figure

from benchmarks.papers.plans import PLANS
from benchmarks.papers.results import NAMES, Results, spread

SWEEPS = {"window": "Window", "hidden": "Hidden size", "depth": "Layers"}


def save_sweeps(results: Results, folder: Path) -> None:
    figure = Figure((9, 4.4), layout="constrained")
    for name, row in zip(PLANS["window"].datasets, figure.subplots(2, 3), strict=True):
        for (experiment, title), axes in zip(SWEEPS.items(), row, strict=True):
            field = "layers" if experiment == "depth" else experiment
            settings = PLANS[experiment].settings(name)
            pairs = zip(settings, results.alike(settings), strict=True)
            found = {getattr(setting, field): spread(runs) for setting, runs in pairs if runs}
            means, bars = (
                [point[key] for point in found.values()] for key in ("mean", "deviation")
            )
            axes.errorbar(list(found), means, bars, marker="o", capsize=3)
            axes.set(xlabel=title, xticks=list(found))
            axes.spines[["top", "right"]].set_visible(False)
        row[0].set_ylabel(f"{NAMES[name]}, accuracy in %")
    figure.savefig(folder / "sweeps.png", dpi=100)


def save_maps(results: Results, folder: Path) -> None:
    """One figure for documents and one for words, each with both layers."""
    run = results.embeddings("20ng") or {"maps": {}}
    for kind, maps in run["maps"].items():
        figure, classes = Figure((11, 5.4), layout="constrained"), np.array(maps["classes"])
        for layer, axes in zip(("first", "second"), figure.subplots(1, 2), strict=True):
            places = np.array(maps[layer])
            axes.scatter(*places.T, s=7, linewidths=0, color=colormaps["tab20"](classes))
            axes.set_title(f"20 Newsgroups {kind}, {layer} layer")
            axes.set_axis_off()
            halo = [patheffects.withStroke(linewidth=2.5, foreground="white")]
            for number, label in enumerate(run["top_words"]):
                centre = np.median(places[classes == number], axis=0)
                short = label.removesuffix(".hardware").split(".", 1)[1].removeprefix("sys.")
                axes.text(*centre, short, size=7, ha="center", path_effects=halo)
        figure.savefig(folder / f"{kind}.png", dpi=100)
