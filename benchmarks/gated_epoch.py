"""A gated epoch beside a Text GCN epoch at the same hidden size, early and late in training.

Late in training the gradients are tiny, and subnormal numbers can slow a CPU badly.
"""

import torch

from benchmarks import common
from benchmarks.epoch import HIDDEN, epoch
from tg_textgraph.nn import GatedGCN, TextGCN
from tg_textgraph.ops import prepared

ROUNDS = 15


def main() -> None:
    parser = common.parser(__doc__, ["r8"])
    parser.add_argument("--late", type=int, default=100, help="the epoch that counts as late")
    arguments = parser.parse_args()
    for name in arguments.datasets:
        dataset = common.load(name, arguments)
        data = dataset[0].to(arguments.device)
        graph = data.x, data.edge_index, data.edge_weight
        torch.manual_seed(0)
        tasks = {
            model.__name__: epoch(
                model(data.num_nodes, HIDDEN, dataset.num_classes).to(arguments.device), graph, data
            )
            for model in (TextGCN, GatedGCN)
        }
        for first in range(0, arguments.late + 1, ROUNDS):
            with prepared(data):
                seconds = common.median_seconds(tasks, ROUNDS)
            ratio = seconds["GatedGCN"] / seconds["TextGCN"]
            common.report(dataset=name, first_epoch=first + 1, seconds=seconds, ratio=ratio)


if __name__ == "__main__":
    main()
