"""The Triton kernels. Without a GPU, Triton's interpreter runs them: see conftest.py."""

import os
import subprocess
import sys

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import reference
from tests.ops.test_product import GCN, random_edges
from tg_textgraph.ops import csr, neighbour_sum, product

cuda = pytest.importorskip("tg_textgraph.ops.cuda", reason="needs Triton")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@settings(max_examples=30)
@given(
    nodes=st.integers(1, 9),
    edges=st.integers(0, 200),
    width=st.sampled_from([0, 1, 8, 20, 200]),
    factors=st.sampled_from(["none", "loops", "before", "after"]),
    dtype=st.sampled_from([torch.float16, torch.float32, torch.float64]),
    seed=st.integers(0, 1000),
)
def test_the_kernels_equal_a_dense_product(nodes, edges, width, factors, dtype, seed):
    torch.manual_seed(seed)
    wide = torch.promote_types(dtype, torch.float32)
    edge_index, weights = (part.to(DEVICE) for part in random_edges(nodes, nodes, edges, seed))
    x = torch.randn(nodes, width).to(DEVICE, dtype)
    loops, kept = torch.randn(2, nodes).relu().to(DEVICE, wide)
    matrix = reference.dense(edge_index, weights.to(wide), (nodes, nodes))
    matrix = matrix if factors == "none" else matrix + loops.diag()
    matrix = matrix * {"before": kept, "after": kept[:, None]}.get(factors, 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cuda, "_RUN", 16)
        pattern = cuda.Pattern(edge_index[1], edge_index[0], (nodes, nodes))
        options = {factors: kept} if factors in ("before", "after") else {}
        values = pattern.arrange(weights.to(wide))
        found = pattern.multiply(values, None if factors == "none" else loops, x, **options)
    tolerance = {torch.float16: 2e-3, torch.float32: 1e-4, torch.float64: 1e-12}[dtype]
    expected = (matrix @ x.to(wide)).to(dtype)
    torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance)


def test_a_very_long_row_and_the_gradients_follow_the_formula(monkeypatch):
    monkeypatch.setattr(product, "_backend", lambda _: cuda)
    monkeypatch.setattr(cuda, "_RUN", 4)
    edge_index, weights = (part.to(DEVICE) for part in random_edges(6, 6, 700))
    edge_index[1, 100:] = 3
    x = torch.randn(6, 5, device=DEVICE, requires_grad=True)
    inputs = x, weights.requires_grad_()
    expected = reference.normalized(edge_index, weights, 6) @ x
    found = neighbour_sum(x, edge_index, weights, **GCN)
    reference.assert_same_with_gradients(found, expected, inputs)


COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from tg_textgraph.ops import cuda

sizes = {"ALIGNMENT": 8, "RUN": 256, "ENTRIES": 16, "LANES": 64}
for kernel in (cuda._sum_runs, cuda._sum_rows):
    for unused in ([], ["before", "after"]):
        types = dict.fromkeys(["offsets", "run_rows", "columns"], "*i32") | {"units": "i32"}
        constants = sizes | dict.fromkeys(unused)
        types |= {"x": "*bf16", "out": "*bf16"} | dict.fromkeys(constants, "constexpr")
        signature = {name: types.get(name, "*fp32") for name in kernel.arg_names}
        source = triton.compiler.ASTSource(kernel, signature, constants)
        assert triton.compile(source, GPUTarget("cuda", 80, 32)).asm["cubin"]
"""


def test_the_kernels_compile_for_the_oldest_gpu_that_gets_them(tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", COMPILE], env=environment, check=True)


@pytest.mark.cuda
def test_a_gpu_gets_the_kernels_or_else_torchs_product_and_a_warning(monkeypatch):
    device = torch.device("cuda")
    if torch.cuda.get_device_capability(device) < (8, 0):
        pytest.skip("needs a GPU that Triton supports")
    assert product._gpu_backend.__wrapped__(device) is cuda
    monkeypatch.setattr(cuda, "_sum_rows", None)
    with pytest.warns(UserWarning, match="Triton does not work"):
        assert product._gpu_backend.__wrapped__(device) is csr


@pytest.mark.cuda
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_large_product_equals_the_cpus_and_always_gives_the_same_bits(dtype):
    edge_index, weights = random_edges(3000, 3000, 2_000_000)
    edge_index[1] = edge_index[1] ** 2 // 3000
    x = torch.randn(3000, 200).to(dtype)
    inputs = [part.cuda() for part in (x, edge_index, weights)]
    found = neighbour_sum(*inputs)
    assert torch.equal(found, neighbour_sum(*(part.clone() for part in inputs)))
    expected = neighbour_sum(x, edge_index, weights)
    torch.testing.assert_close(found.cpu(), expected, rtol=0.01, atol=1e-3)
