"""The sparse product at width 200, and ten propagation steps, beside the peers that run here.

MKL's inspector-executor runs if `pip install mkl` has put it in this environment, or --mkl names
its libmkl_rt. Each multiply-add loads an operand from the second-level cache, so that cache's
measured bandwidth bounds the product.
"""

import ctypes
import os
import runpy
import sys
import timeit
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch_geometric import nn as stock
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.typing import WITH_TORCH_SPARSE, SparseTensor
from torch_geometric.utils import to_torch_csr_tensor

from benchmarks import common, records
from benchmarks.publish import ROOT
from tg_textgraph._kernels import map_ranges, simd_kernel
from tg_textgraph.nn import SSGC
from tg_textgraph.ops import cpu, neighbour_sum, prepared

WIDTH, STEPS = 200, 10


class Description(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in ("type", "mode", "diagonal")]


def mkl_product(library, matrix):
    """The constants are those of mkl_spblas.h."""
    os.environ.setdefault("MKL_THREADING_LAYER", "GNU")
    mkl, handle = ctypes.CDLL(library, os.RTLD_DEEPBIND), ctypes.c_void_p()
    plain, general, row_major = 10, Description(20, 0, 0), 101
    offsets = matrix.crow_indices().int()
    arrays = offsets, offsets[1:], matrix.col_indices().int(), matrix.values()

    def call(name, *arguments):
        given = (ctypes.c_void_p(a.data_ptr()) if torch.is_tensor(a) else a for a in arguments)
        if status := getattr(mkl, f"mkl_sparse_{name}")(*given):
            raise SystemExit(f"mkl_sparse_{name} failed with the status {status}.")

    call("s_create_csr", ctypes.byref(handle), 0, *matrix.shape, *arrays)
    call("set_mm_hint", handle, plain, general, row_major, WIDTH, 1000)
    call("optimize", handle)

    def multiply(x, kept_alive=arrays):
        out, one, zero = torch.empty_like(x), ctypes.c_float(1), ctypes.c_float(0)
        call("s_mm", plain, one, handle, general, row_major, x, WIDTH, WIDTH, zero, out, WIDTH)
        return out

    return multiply


@simd_kernel
def reread(values, times):
    total = np.int32(0)
    for _ in range(times):
        for i in range(len(values)):
            total = np.int32(total ^ values[i])
    return total


def cache_bandwidth():
    """Bytes a second, of all threads, each reading half of a second-level cache again and again."""
    values, threads = (
        torch.ones(cpu._CACHE_BYTES // 8, dtype=torch.int32).numpy(),
        torch.get_num_threads(),
    )
    read = partial(map_ranges, lambda *_: reread(values, 5001), np.arange(threads + 1) * 10**9)
    return threads * 5001 * values.nbytes / min(timeit.repeat(read, number=1, repeat=20))


def timed(tasks, rounds):
    """Ours, and the fastest peer, after a check that all agree."""
    ours, *others = (task() for task in tasks.values())
    if (error := max(float((other - ours).norm() / ours.norm()) for other in others)) > 1e-4:
        raise SystemExit(f"The results differ by {error}.")
    seconds = common.median_seconds(tasks, rounds)
    fastest = min(list(tasks)[1:], key=seconds.get)
    return {"ours": seconds["ours"], "peer": seconds[fastest], "fastest": fastest, "all": seconds}


def product(data, arguments):
    x = torch.randn(data.num_nodes, WIDTH).to(arguments.device)
    matrix = to_torch_csr_tensor(data.edge_index.flip(0), data.edge_weight, data.num_nodes)
    tasks = {
        "ours": partial(neighbour_sum, x, data.edge_index, data.edge_weight),
        "torch's CSR": lambda: matrix @ x,
    }
    if WITH_TORCH_SPARSE:
        tasks["torch-sparse"] = partial(SparseTensor.from_torch_sparse_csr_tensor(matrix).matmul, x)
    if arguments.mkl and x.is_cpu:
        tasks["MKL"] = partial(mkl_product(str(arguments.mkl), matrix), x)
    found = timed(tasks, 7 if x.is_cpu else 31)
    if x.is_cpu:
        found["cache_gb_per_second"] = (bandwidth := cache_bandwidth()) / 1e9
        found["share_of_bound"] = 4 * WIDTH * data.num_edges / bandwidth / found["ours"]
    return found


@torch.no_grad()
def propagation(data, classes):
    """Of class scores, as both models do it. The peer's matrix is normalised beforehand."""
    graph, x = (
        (data.edge_index, data.edge_weight),
        data.edge_weight.new_empty(data.num_nodes, classes).normal_(),
    )
    edge_index, weights = gcn_norm(*graph, data.num_nodes)
    matrix = to_torch_csr_tensor(edge_index.flip(0), weights, data.num_nodes)
    ours, theirs = (
        SSGC(data.num_nodes, classes, hops=STEPS).to(x.device),
        stock.SSGConv(classes, classes, 0.0, STEPS),
    )
    theirs.lin, ours.conv.weight.data = torch.nn.Identity(), x

    def summed():  # SSGConv.forward, which would normalise the matrix at every call.
        steps = [x]
        for _ in range(STEPS):
            steps.append(theirs.propagate(matrix, x=steps[-1], edge_weight=None))
        return sum(steps[1:]) / STEPS

    yield "ssgc", timed({"ours": partial(ours, data.x, *graph), "SSGConv": summed}, 3)
    with mock.patch.object(sys, "argv", [""]):  # The example reads its device there.
        own = runpy.run_path(str(ROOT / "docs/examples/own_layer.py"))["APPNP"](STEPS, 0.1)
    peer = stock.APPNP(STEPS, 0.1, normalize=False)
    yield "appnp", timed({"ours": partial(own, x, *graph), "APPNP": partial(peer, x, matrix)}, 3)


def compare(name, arguments):
    dataset = common.load(name, arguments)
    data = dataset[0].to(arguments.device)
    with prepared(data):
        rows = [("product", product(data, arguments)), *propagation(data, dataset.num_classes)]
    return [{"work": f"{work} {name}", **row} for work, row in rows]


def main() -> None:
    parser = common.parser(__doc__, ["r8", "20ng", "mr"])
    parser.add_argument(
        "--mkl", type=Path, default=next(Path(sys.prefix).glob("lib/libmkl_rt.so*"), None)
    )
    parser.add_argument("--results", type=Path, default=Path("results"))
    arguments = parser.parse_args()
    for name in arguments.datasets:
        for row in compare(name, arguments):
            records.record(arguments.results / "speed.jsonl", device=arguments.device, **row)


if __name__ == "__main__":
    main()
