"""The sparse product's GFLOP/s at width 200, beside a dense float32 product in the same run."""

import torch
from torch_geometric.utils import to_torch_csr_tensor

from benchmarks import common
from tg_textgraph.ops import neighbour_sum

WIDTH, DENSE = 200, 2048


def compare(name, arguments):
    data = common.load(name, arguments)[0].to(arguments.device)
    x, square = (
        torch.randn(data.num_nodes, WIDTH).to(arguments.device),
        torch.randn(DENSE, DENSE).to(arguments.device),
    )
    matrix = to_torch_csr_tensor(data.edge_index.flip(0), data.edge_weight, data.num_nodes)
    tasks = {
        "ours": lambda: neighbour_sum(x, data.edge_index, data.edge_weight),
        "dense": lambda: square @ square,
    }
    expected = matrix @ x
    if (error := float((tasks["ours"]() - expected).norm() / expected.norm())) > 1e-5:
        raise SystemExit(f"The product differs from torch's by {error} on {name}.")
    seconds = common.median_seconds(tasks, 11)
    work = {"ours": 2 * WIDTH * data.num_edges, "dense": 2 * DENSE**3}
    speed = {key: work[key] / seconds[key] / 1e9 for key in work}
    common.report(
        dataset=name, device=arguments.device, gflops=speed, share=speed["ours"] / speed["dense"]
    )


if __name__ == "__main__":
    arguments = common.parser(__doc__, ["r8", "20ng"]).parse_args()
    for name in arguments.datasets:
        compare(name, arguments)
