"""The op table. Every backend and every road to it runs these rows."""

from tests.ops.cases import broadcast, scalar, scan, segment, special

CASES = [case for family in (broadcast, scalar, scan, segment, special) for case in family.CASES]
REFUSALS = [*broadcast.REFUSALS, *segment.REFUSALS]
