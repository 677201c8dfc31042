"""The product S @ x computed from an edge list, differentiable in x and in the edge weights.

The work happens inside two custom operators. To autograd and ``torch.compile`` they are
pure functions of dense tensors; inside, they reuse the sorted and normalised graph. Both also
take rows with heads, ``[nodes, heads, channels]``, whose edges have one weight for each head.
"""

import warnings
from functools import cache
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from tg_textgraph._errors import InputError, first_line
from tg_textgraph.ops import cpu, csr, gathered
from tg_textgraph.ops.edges import check_edge_ends, check_edge_ends_once, check_edge_shapes
from tg_textgraph.ops.memo import memo_of
from tg_textgraph.ops.normalize import edge_coefficients

_OLDEST_FOR_TRITON = (8, 0)


def neighbour_sum(
    x: Tensor,
    edge_index: Tensor,
    edge_weight: Tensor | None = None,
    *,
    num_targets: int | None = None,
    normalize: bool = False,
    add_self_loops: bool = False,
    edge_mask: Tensor | None = None,
    source_weight: Tensor | None = None,
) -> Tensor:
    """Return, for each node, the weighted sum of the rows of ``x`` at its incoming edges.

    Args:
        x: ``[sources, channels]``. Half-precision input is summed in float32.
        edge_index: ``[2, edges]``, in any order. Repeated edges add up.
        edge_weight: ``[edges]``, or ``None`` for ones.
        num_targets: The number of output rows, for a bipartite graph only.
        normalize: Divide each weight by the square roots of its two nodes' degrees.
        add_self_loops: Give each node without a loop one of weight 1.
        edge_mask: ``[edges]``, factors for the weights after normalisation.
        source_weight: ``[sources]``, factors for the rows of ``x``. Rows at 0 are skipped.
    """
    check_edge_shapes(edge_index, edge_weight)
    dtype = _sum_type(x)
    if add_self_loops and num_targets not in (None, len(x)):
        raise InputError("A bipartite graph has no self loops: pass add_self_loops=False.")
    if source_weight is not None and source_weight.shape != x.shape[:1]:
        raise InputError(f"source_weight must hold one number for each of x's {len(x)} rows.")
    learns = any(t is not None and t.requires_grad for t in (edge_weight, source_weight))
    if edge_mask is None and not learns:
        factors = None if source_weight is None else source_weight.to(dtype).contiguous()
        options = len(x), num_targets, normalize, add_self_loops, False
        return _product(x, edge_index, edge_weight, factors, *options)
    x = x if source_weight is None else (x * source_weight[:, None]).to(x.dtype)

    # Learnable weights are normalised outside the custom operator, so that autograd sees it.
    if not torch.compiler.is_compiling():
        check_edge_ends_once(edge_index, len(x), len(x) if num_targets is None else num_targets)
    weights = x.new_ones(edge_index.size(1)) if edge_weight is None else edge_weight
    weights, loops = edge_coefficients(
        edge_index, weights.to(dtype), len(x), num_targets, normalize, add_self_loops
    )
    # Multiply even without a mask, to get a new tensor. A fused optimizer changes a parameter
    # without raising its version counter, so the cache would miss the change.
    weights = weights * (1 if edge_mask is None else edge_mask.to(dtype))
    out = _product(x, edge_index, weights, None, len(x), num_targets, False, False, False)
    return out if loops is None else (out + loops[:, None] * x).to(x.dtype)


def head_sum(x: Tensor, edge_index: Tensor, edge_weight: Tensor, num_targets: int) -> Tensor:
    """Return :func:`neighbour_sum` for each head, as ``[targets, heads, channels]``.

    ``x`` is ``[sources, heads, channels]``, and ``edge_weight`` is ``[edges, heads]``.
    """
    options = len(x), num_targets, False, False, False
    return _product(x, edge_index, edge_weight.to(_sum_type(x)), None, *options)


def _sum_type(x: Tensor) -> torch.dtype:
    return torch.promote_types(x.dtype, torch.float32)


def _backend(tensor: Tensor) -> ModuleType:
    return cpu if tensor.is_cpu else _gpu_backend(tensor.device) if tensor.is_cuda else gathered


@cache
def _gpu_backend(device: torch.device) -> ModuleType:
    """Return our Triton kernels if they run on this GPU, and otherwise torch's CSR product."""
    if not find_spec("triton") or torch.cuda.get_device_capability(device) < _OLDEST_FOR_TRITON:
        return csr
    try:
        from tg_textgraph.ops import cuda

        loop = torch.zeros(1, dtype=torch.long, device=device)
        one = torch.ones(1, 1, device=device)
        cuda.Pattern(loop, loop, (1, 1)).multiply(one[0], None, one)
    except Exception as error:  # Triton needs a C compiler, and its errors have no common class.
        cause = first_line(error)
        warnings.warn(f"Triton does not work ({cause}), so a slower product is used.", stacklevel=2)
        return csr
    return cuda


# A CUDA graph cannot replay it, because it waits for the device and keeps tensors between calls.
@torch.library.custom_op(
    "tg_textgraph::product", mutates_args=(), tags=[torch.Tag.cudagraph_unsafe]
)
def _product(
    x: Tensor,
    edge_index: Tensor,
    edge_weight: Tensor | None,
    source_weight: Tensor | None,
    num_sources: int,
    num_targets: int | None,
    normalize: bool,
    add_self_loops: bool,
    transpose: bool,
) -> Tensor:
    backend = _backend(x)
    dtype = _sum_type(x)
    shape = (num_sources if num_targets is None else num_targets, num_sources)

    tiling = cpu.tiling(x, edge_index.size(1)) if backend is cpu else {}

    def sort() -> Any:
        edges.get(shape[::-1], lambda: check_edge_ends(edge_index, num_sources, shape[0]))
        if transpose:
            return backend.Pattern(edge_index[0], edge_index[1], shape[::-1], **tiling)
        return backend.Pattern(edge_index[1], edge_index[0], shape, **tiling)

    def weigh() -> tuple[Tensor, Tensor | None]:
        weights = x.new_ones(edge_index.size(1)) if edge_weight is None else edge_weight
        weights, loops = edge_coefficients(
            edge_index, weights.to(dtype), num_sources, num_targets, normalize, add_self_loops
        )
        return pattern.arrange(weights), loops

    layout = backend, shape, transpose, *tiling.values()
    edges = memo_of(edge_index)
    pattern = edges.get(layout, sort)
    if x.dim() == 3:  # Attention is new at each call, so its weights are not remembered.
        heads = zip(pattern.arrange_heads(edge_weight), x.detach().unbind(1), strict=True)
        return torch.stack([pattern.multiply(values, None, rows) for values, rows in heads], dim=1)
    graph = edges if edge_weight is None else edges.joined(memo_of(edge_weight))
    options = layout, num_targets, normalize, add_self_loops, dtype
    values, loops = graph.get(options, weigh)
    factors = (None, source_weight) if transpose else (source_weight, None)
    return pattern.multiply(values, loops, x.detach(), *factors)


@_product.register_fake
def _(x: Tensor, _index: Tensor, _weight: Tensor | None, *options: Any) -> Tensor:
    _factors, num_sources, num_targets, *_, transpose = options
    rows = num_sources if transpose or num_targets is None else num_targets
    return x.new_empty(rows, *x.shape[1:])


def _save_product(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, edge_index, edge_weight, source_weight, *ctx.options = inputs
    learns = edge_weight is not None and edge_weight.requires_grad
    ctx.save_for_backward(x if learns else None, edge_index, edge_weight, source_weight)


def _product_gradients(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    x, edge_index, edge_weight, source_weight = ctx.saved_tensors
    *options, transpose = ctx.options
    grad_x = grad_weight = None
    if ctx.needs_input_grad[0]:
        grad_x = _product(grad, edge_index, edge_weight, source_weight, *options, not transpose)
    if x is not None:
        ends = (grad, x) if transpose else (x, grad)
        grad_weight = _edge_dots(*(rows.to(edge_weight.dtype) for rows in ends), edge_index)
    return grad_x, None, grad_weight, None, *[None] * len(ctx.options)


_product.register_autograd(_product_gradients, setup_context=_save_product)


@torch.library.custom_op("tg_textgraph::edge_dots", mutates_args=())
def _edge_dots(at_sources: Tensor, at_targets: Tensor, edge_index: Tensor) -> Tensor:
    """Return, for each edge, the dot product of its source's row and its target's row."""
    row_dots = _backend(at_sources).row_dots
    return row_dots(at_sources.detach(), edge_index[0], at_targets.detach(), edge_index[1])


@_edge_dots.register_fake
def _(at_sources: Tensor, _at_targets: Tensor, edge_index: Tensor) -> Tensor:
    return at_sources.new_empty(edge_index.size(1), *at_sources.shape[1:-1])


def _save_edge_dots(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _edge_dots_gradients(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
    at_sources, at_targets, edge_index = ctx.saved_tensors
    graph = edge_index, grad, None, len(at_sources), len(at_targets), False, False
    return _product(at_targets, *graph, True), _product(at_sources, *graph, False), None


_edge_dots.register_autograd(_edge_dots_gradients, setup_context=_save_edge_dots)
