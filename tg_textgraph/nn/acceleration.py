"""PyG's own layers on the fast sparse product.

An accelerated layer's class is swapped for a subclass, as in ``torch.nn.utils.parametrize``. That
runs PyG's own ``forward``, so every option means what it did. Only the steps inside it change.
"""

import inspect
from collections.abc import Callable
from functools import cache, wraps
from types import FunctionType
from typing import Any, TypeVar

import torch
import torch_geometric.nn as pyg
from torch import Tensor
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.typing import Adj, Size
from torch_geometric.utils import add_self_loops, remove_self_loops

from tg_textgraph._errors import InputError
from tg_textgraph.nn import fused
from tg_textgraph.ops.reuse import remembered

Module = TypeVar("Module", bound=torch.nn.Module)

#: The layers whose message is ``x_j``, times a weight if ``message`` takes one.
LAYERS = (
    pyg.APPNP,
    pyg.ARMAConv,
    pyg.ChebConv,
    pyg.ClusterGCNConv,
    pyg.GATConv,
    pyg.GatedGraphConv,
    pyg.GCN2Conv,
    pyg.GCNConv,
    pyg.GINConv,
    pyg.GraphConv,
    pyg.LabelPropagation,
    pyg.LGConv,
    pyg.MFConv,
    pyg.MixHopConv,
    pyg.PDNConv,
    pyg.SAGEConv,
    pyg.SGConv,
    pyg.SignedConv,
    pyg.SimpleConv,
    pyg.SSGConv,
    pyg.TAGConv,
    pyg.WLConvContinuous,
)
_STEPS = "message", "aggregate", "message_and_aggregate", "update", "edge_update"
_HOOKS = tuple(
    f"_{step}_forward_{kind}"
    for step in ("propagate", "message", "aggregate", "message_and_aggregate", "edge_update")
    for kind in ("pre_hooks", "hooks")
)
_FASTER_FUNCTIONS = {
    "add_self_loops": remembered(add_self_loops),
    "gcn_norm": remembered(gcn_norm),
    "remove_self_loops": remembered(remove_self_loops),
    "spmm": fused.spmm,
}


def accelerate(module: Module) -> Module:
    """Return the module, with PyG's layers in it changed to make no message for each edge.

    This covers ``GATConv``, and the layers that sum or average weighted copies of their neighbours,
    such as ``GCNConv``, ``SGConv``, ``APPNP``, ``SAGEConv`` and ``GINConv``. They are changed in
    place, and keep their outputs, gradients and ``state_dict``. A graph is normalised and sorted
    when it is first seen, and again whenever its tensors change. Other layers, and subclasses that
    change how messages are made or aggregated, are left as they are.

    Example:
        >>> from torch_geometric.nn import GCN
        >>> model = accelerate(GCN(4, 16, num_layers=2, out_channels=3))
        >>> model(torch.randn(3, 4), torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])).shape
        torch.Size([3, 3])
    """
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"accelerate takes a torch.nn.Module, not {module!r:.60}.")
    for layer in module.modules():
        if _can_accelerate(layer):
            stock: type = type(layer)
            layer.__class__ = _accelerated(stock)
            vars(layer).pop("propagate", None)  # An explainer leaves PyG's own here.
    return module


def _can_accelerate(layer: torch.nn.Module) -> bool:
    if not isinstance(layer, LAYERS) or isinstance(layer, _Accelerated):
        return False
    cls = type(layer)
    stock = _stock_class(cls)
    keeps_steps = all(getattr(cls, s) is getattr(stock, s) for s in (*_STEPS, "explain_message"))
    keeps_calls = all(
        _is_pygs(getattr(layer, call), call) for call in ("propagate", "edge_updater")
    )
    return keeps_steps and keeps_calls and _aggregates_linearly(layer)


def _stock_class(cls: type) -> Any:
    return next(base for base in cls.__mro__ if base in LAYERS)


def _is_pygs(method: Any, name: str) -> bool:
    """Return whether the method is that of ``MessagePassing``, or PyG's generated form of it."""
    module = getattr(method, "__module__", "")
    return module == MessagePassing.__module__ or module.endswith(f"_{name}")


def _aggregates_linearly(layer: MessagePassing) -> bool:
    if type(layer.aggr_module) is pyg.MeanAggregation:
        return not isinstance(layer, pyg.GATConv)
    return type(layer.aggr_module) is pyg.SumAggregation


class _Accelerated(MessagePassing):
    """What every accelerated class adds to the class that it stands for."""

    _original: Any
    #: The argument of ``message`` that holds the weights, if it has one.
    _weight_name: str | None

    def propagate(self, edge_index: Adj, size: Size = None, **kwargs: Any) -> Tensor:
        if self._can_fuse():
            weights = kwargs.get(self._weight_name) if self._weight_name else None
            out = fused.propagate(self, edge_index, size, kwargs.get("x"), weights)
            if out is not None:
                return out
        # PyG's generated `propagate` neither explains nor decomposes.
        owner = MessagePassing if self.explain or self.decomposed_layers > 1 else self._original
        return owner.propagate(self, edge_index, size=size, **kwargs)

    def edge_updater(self, edge_index: Adj, size: Size = None, **kwargs: Any) -> Tensor:
        if self._can_fuse() and isinstance(self, pyg.GATConv):
            scores = kwargs.get("alpha")
            out = fused.attention(self, edge_index, size, scores, kwargs.get("edge_attr"))
            if out is not None:
                return out
        return self._original.edge_updater(self, edge_index, size=size, **kwargs)

    def _can_fuse(self) -> bool:
        """Return whether nothing needs the messages themselves, or torch's own operators."""
        if any(getattr(self, hooks) for hooks in _HOOKS):
            return False
        # GraphMaskExplainer, for one, puts a function of its own on the layer.
        steps = (*_STEPS, "explain_message") if self.explain else _STEPS
        if any(step in self.__dict__ for step in steps):
            return False
        # In torch 2.11, `is_exporting()` is also true under `torch.compile`.
        if torch.jit.is_tracing() or torch.compiler._is_exporting_flag:  # noqa: SLF001
            return False
        return _aggregates_linearly(self) and not torch._C._are_functorch_transforms_active()  # noqa: SLF001

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        # Pickle cannot find a class that was made at run time, so it stores how to make it.
        return _empty_layer, (self._original,), self.__getstate__()

    def __prepare_scriptable__(self) -> MessagePassing:
        """Return the stock layer with the same weights, which TorchScript can compile."""
        layer = self._original.__new__(self._original)
        layer.__setstate__({k: v for k, v in vars(self).items() if k != "propagate"})
        return layer


def _empty_layer(original: type) -> Any:
    return object.__new__(_accelerated(original))


@cache
def _accelerated(original: type) -> Any:
    """Return the accelerated subclass of one of the ``LAYERS``, or of a subclass of one."""
    stock = _stock_class(original)
    arguments = list(inspect.signature(stock.message).parameters)[2:]
    members = {
        "__module__": original.__module__,
        "__doc__": original.__doc__,
        "_original": original,
        "_weight_name": arguments[0] if arguments else None,
        # PyG replaces these two unless the class itself has them, and its `explain` setter
        # switches between the next two.
        "propagate": _Accelerated.propagate,
        "edge_updater": _Accelerated.edge_updater,
        "_orig_propagate": _Accelerated.propagate,
        "_jinja_propagate": _Accelerated.propagate,
    }
    if original is not stock:  # In this order, its `super().forward` is the accelerated one.
        return type(original.__name__, (original, _accelerated(stock)), members)
    for name in ("forward", "message_and_aggregate"):
        members[name] = _with_faster_functions(getattr(stock, name))
    return type(original.__name__, (_Accelerated, stock), members)


def _with_faster_functions(stock: Any) -> Callable[..., Any]:
    """Return a method that runs the same code, but calls the ``_FASTER_FUNCTIONS``.

    The code gets its own copy of its module's names, so layers that are not accelerated see no
    change.
    """
    names = stock.__globals__ | _FASTER_FUNCTIONS
    fast = FunctionType(stock.__code__, names, None, stock.__defaults__, stock.__closure__)

    @wraps(stock)
    def method(layer: _Accelerated, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling() or not layer._can_fuse():  # noqa: SLF001
            return stock(layer, *args, **kwargs)
        out = fast(layer, *args, **kwargs)
        if isinstance(out, tuple) and isinstance(out[1], tuple):
            # GATConv returns its edges with the attention, and no one may write to the kept ones.
            rows, (edge_index, alpha) = out
            return rows, (edge_index.clone(), alpha)
        return out

    return method
