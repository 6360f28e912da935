"""Optimizers for `Graph.minimize`, with PyTorch's formulas, argument names and defaults."""

from opwire.optim.adam import Adam, AdamW
from opwire.optim.optimizer import Optimizer
from opwire.optim.sgd import SGD

__all__ = ["SGD", "Adam", "AdamW", "Optimizer"]
