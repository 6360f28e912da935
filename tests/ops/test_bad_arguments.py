"""Shapes and args that do not fit are refused as the op is built, and the error says why."""

import pytest

import opwire
from opwire import InvalidArgumentError
from opwire.ops.api import registry
from tests.ops.cases import MISTAKES
from tests.support.case import label


@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda row: label(registry.lookup(row[0])))
def test_is_an_invalid_argument(mistake):
    name, tensors, args, reason = mistake
    with pytest.raises(InvalidArgumentError, match=f"^{name}: .*{reason}"):
        opwire.op(name, *tensors, **args)
