"""Graph sizes and test accuracy under the paper presets, beside the published Text GCN."""

from benchmarks import common
from tg_textgraph.classify import Recipe
from tg_textgraph.graph import graph_counts

PUBLISHED = {"20ng": 86.34, "r8": 97.07, "r52": 93.56, "ohsumed": 68.36, "mr": 76.74}


def main() -> None:
    parser = common.parser(__doc__, list(common.DATASETS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--model", default="text-gcn", choices=["text-gcn", "gated-gcn"])
    parser.add_argument("--topics", type=int, default=0)
    arguments = parser.parse_args()

    for name in arguments.datasets:
        accuracies, epochs = [], []
        for seed in arguments.seeds:
            dataset = common.load(name, arguments, seed=seed, topics=arguments.topics)
            result = Recipe.paper(arguments.model).run(
                dataset[0], dataset.classes, seed=seed, device=arguments.device
            )
            accuracies.append(result.scores.accuracy)
            epochs.append(result.history.epochs)
        common.report(
            dataset=name,
            model=arguments.model,
            accuracy=common.mean_and_deviation(accuracies),
            published_text_gcn=PUBLISHED[name],
            per_seed=accuracies,
            epochs=epochs,
            graph=graph_counts(dataset[0]),
        )


if __name__ == "__main__":
    main()
