"""Runs a cheap check over many ops or rows as one test for each family of ops."""

from collections import defaultdict
from functools import wraps

import pytest

from tests.support.case import label


def group(rows):
    """Op classes or table rows, as one pytest parameter for each family."""
    families = defaultdict(list)
    for row in rows:
        families[label(getattr(row, "op", row)).partition(":")[0]].append(row)
    return [pytest.param(members, id=f"{family}:") for family, members in families.items()]


def by_family(name, rows):
    """Like `pytest.mark.parametrize`, for checks that cost less than pytest's overhead."""

    def decorate(check):
        @wraps(check)
        def test(**arguments):
            for row in arguments.pop(name):
                try:
                    check(**arguments, **{name: row})
                except BaseException as error:
                    error.add_note(label(getattr(row, "op", row)))
                    raise

        return pytest.mark.parametrize(name, group(rows))(test)

    return decorate
