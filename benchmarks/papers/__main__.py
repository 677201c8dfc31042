"""Trains the settings of one or more experiments, and skips the runs that are recorded."""

from dataclasses import asdict
from functools import partial

from benchmarks import common, records
from benchmarks.papers.plans import PLANS


def main() -> None:
    parser = common.parser(__doc__, None)
    about = "; ".join(f"{name}: {plan.about}" for name, plan in PLANS.items())
    parser.add_argument("experiments", nargs="+", choices=PLANS, metavar="EXPERIMENT", help=about)
    records.add_arguments(parser, None)
    arguments = parser.parse_args()
    for plan in map(PLANS.get, arguments.experiments):
        for dataset in arguments.datasets or plan.datasets:
            for setting in plan.settings(dataset):
                records.run_seeds(
                    arguments.results / "papers.jsonl",
                    asdict(setting),
                    arguments.seeds or plan.seeds_on(dataset),
                    partial(setting.run, arguments),
                )


if __name__ == "__main__":
    main()
