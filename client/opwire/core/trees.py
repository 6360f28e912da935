"""Nested tuples, named tuples, lists and dicts. None is an empty one, and all else is a leaf."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from opwire.core.errors import InvalidArgumentError


def leaves(tree: Any) -> list[Any]:
    """A dict's come in the order of its keys, however it was filled."""
    if (keys := _outline(tree)) is None:
        return [tree]
    return [leaf for key in keys for leaf in leaves(tree[key])]


def matched(like: Any, tree: Any, whose: str) -> list[Any]:
    """The leaves of a tree, which must be nested as another is."""
    if (keys := _outline(like)) != _outline(tree):
        expected, got = (mapped(lambda _: "tensor", t) for t in (like, tree))
        raise InvalidArgumentError(f"expected a result like {whose}, {expected}, got {got}")
    if keys is None:
        return [tree]
    return [leaf for key in keys for leaf in matched(like[key], tree[key], whose)]


def rebuilt(like: Any, new_leaves: Iterable[Any]) -> Any:
    """A tree that is nested as another is."""
    new_leaves = iter(new_leaves)
    if like is None or (keys := _outline(like)) is None:
        return like if like is None else next(new_leaves)
    parts = {key: rebuilt(like[key], new_leaves) for key in keys}
    if isinstance(like, dict):
        return {key: parts[key] for key in like}
    return getattr(like, "_make", type(like))(parts.values())


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    return rebuilt(tree, map(function, leaves(tree)))


def structure(tree: Any) -> Hashable:
    """Equal for two trees that differ only in their leaves."""
    if isinstance(tree, dict):
        return dict, tuple(tree), *map(structure, tree.values())
    return (type(tree), *map(structure, tree)) if isinstance(tree, tuple | list) else tree is None


def _outline(tree: Any) -> Sequence[Any] | None:
    """The keys of a container, or None for a leaf."""
    if isinstance(tree, dict):
        return sorted(tree, key=repr)
    return range(len(tree or ())) if tree is None or isinstance(tree, tuple | list) else None
