"""Looking up recorded runs, and summing them up."""

from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean

from benchmarks import records
from benchmarks.papers.setting import Setting
from tg_textgraph.classify.evaluation.comparison import paired_interval

NAMES = {"20ng": "20NG", "r8": "R8", "r52": "R52", "ohsumed": "Ohsumed", "mr": "MR"}
Runs = dict[int, dict]


@dataclass(frozen=True)
class Results:
    folder: Path

    def of(self, setting: Setting) -> Runs:
        return records.read(self.folder / "papers.jsonl", **asdict(setting))

    def alike(self, settings: list[Setting]) -> list[Runs]:
        """Each setting's runs, on the seeds that all of those with any runs have."""
        found = list(map(self.of, settings))
        return [
            {seed: run for seed, run in runs.items() if all(seed in o for o in found if o)}
            for runs in found
        ]

    def of_peer(self, dataset: str, model: str, labels: float = 1.0) -> Runs:
        path = self.folder / "baselines.jsonl"
        return records.read(path, dataset=dataset, model=model, labels=labels)

    def embeddings(self, dataset: str) -> dict | None:
        return records.read(self.folder / "embeddings.jsonl", dataset=dataset).get(0)

    def gains(self, after: list[Setting], before: list[Setting]) -> list[float]:
        """For each seed that all the settings have, the difference in points between the means."""
        sides = [list(map(self.of, settings)) for settings in (after, before)]
        seeds = set.intersection(*(set(runs) for side in sides for runs in side))
        means = [[fmean(runs[s]["accuracy"] for runs in side) for side in sides] for s in seeds]
        return [100 * (first - second) for first, second in means]


def interval(gains: list[float]) -> str:
    """Their mean and its 95% interval, in bold if that excludes 0. One gain has no interval."""
    if len(gains) < 2:
        return "".join(f"{gain:+.2f}" for gain in gains)
    mean, margin = paired_interval(gains)
    text = f"{mean:+.2f} ± {margin:.2f}"
    return f"**{text}**" if abs(mean) > margin else text


def spread(runs: Runs, field: str = "accuracy") -> dict[str, float]:
    return records.mean_and_deviation([run[field] for run in runs.values()])


def cell(runs: Runs) -> str:
    """The mean test accuracy, and for several seeds its standard deviation and their number."""
    if not runs:
        return ""
    form = "{mean:.2f} ± {deviation:.2f} ({seeds})" if len(runs) > 1 else "{mean:.2f}"
    return form.format(**spread(runs), seeds=len(runs))
