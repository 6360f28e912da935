"""Watches a module while it is traced, for what it does that the trace would not record."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional
from torch.nn.modules import module as global_hooks
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from opwire.importers.torch.rules import recurrent

_CHANGE_GRADIENTS = (
    torch.Tensor.detach_,
    torch.Tensor.register_hook,
    torch.Tensor.register_post_accumulate_grad_hook,
)


def _dropout(function: Callable[..., Any], x: Any, p: float, training: bool, inplace: bool) -> Any:
    """If it drops nothing it returns x itself, so a write to either changes both."""
    return function(x, p, training, inplace) if training and p else x


def _set_data(*_: Any) -> None:
    raise NotImplementedError("opwire does not import an assignment to a tensor's .data")


_STAND_INS = {
    **recurrent.STAND_INS,
    **{f: partial(_dropout, f) for name, f in vars(functional).items() if name.endswith("dropout")},
    torch.Tensor.data.__get__: torch.Tensor.detach,
    torch.Tensor.data.__set__: _set_data,
}


class Watcher(TorchFunctionMode):  # type: ignore[misc]
    """Sees each call that the module makes into PyTorch."""

    has_other_gradient = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # The trace keeps no sign of an `autograd.Function`, but forward-mode AD is off inside one.
        self.has_other_gradient |= func in _CHANGE_GRADIENTS or not torch._C._is_fwd_grad_enabled()
        result = _STAND_INS.get(func, func)(*args, **kwargs or {})
        if torch.is_grad_enabled():
            return result
        # Tracing and decomposing may both forget that gradients were off.
        given = set(map(id, pytree.tree_leaves((args, kwargs))))

        def is_new(y: Any) -> bool:
            return torch.is_tensor(y) and y.is_floating_point() and id(y) not in given

        if not any(map(is_new, pytree.tree_leaves(result))):
            return result
        return pytree.tree_map_only(is_new, torch.Tensor.detach, result)


def has_backward_hooks(module: Any) -> bool:
    """Whether a hook on it, a submodule or a parameter may change a gradient."""
    hooks = [global_hooks._global_backward_hooks, global_hooks._global_backward_pre_hooks]
    for part in module.modules():
        hooks += part._backward_hooks, part._backward_pre_hooks
    for parameter in module.parameters():
        hooks += parameter._backward_hooks, parameter._post_accumulate_grad_hooks
    return any(hooks)
