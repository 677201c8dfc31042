"""Do topic nodes matter, and does topics="auto" choose well?

Each row is one graph, with LDA seeded by 0, and the gated model trained on it with each seed.
"""

import time

import torch
from torch_geometric.data import Data

from benchmarks import common
from tg_textgraph.classify import Recipe


def topic_share(data: Data, node_type: int) -> float:
    """For the median node of a type, the part of its degree that comes from topics."""
    sources, targets = data.edge_index
    from_topics = data.edge_weight * (data.node_type[sources] == 2)
    part, whole = (torch.bincount(targets, w) for w in (from_topics, data.edge_weight))
    return (part / whole)[data.node_type == node_type].nanmedian().item()


def main() -> None:
    parser = common.parser(__doc__, ["r8", "mr"])
    parser.add_argument("--topics", nargs="+", default=["0", "5", "10", "20", "50", "auto"])
    parser.add_argument("--scaling", default="degree", choices=["degree", "probability"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    for name in arguments.datasets:
        for topics in arguments.topics:
            started = time.perf_counter()
            dataset = common.load(
                name,
                arguments,
                topics=topics if topics == "auto" else int(topics),
                topic_scaling=arguments.scaling,
                force_reload=True,
            )
            seconds, data = time.perf_counter() - started, dataset[0]
            results = [
                Recipe("gated-gcn").run(data, dataset.classes, seed=seed, device=arguments.device)
                for seed in arguments.seeds
            ]
            common.report(
                dataset=name,
                asked=topics,
                topics=len(dataset.nodes.topics),
                build_seconds=seconds,
                topic_share={"document": topic_share(data, 0), "word": topic_share(data, 1)},
                val_loss=sum(min(r.history.val_loss) for r in results) / len(results),
                accuracy=common.mean_and_deviation([r.scores.accuracy for r in results]),
            )


if __name__ == "__main__":
    main()
