"""The op table. Every backend and every road to it runs these rows."""

from tests.ops.cases import beta, broadcast, scalar, scan, segment, special

FAMILIES = beta, broadcast, scalar, scan, segment, special
CASES = [case for family in FAMILIES for case in family.CASES]
REFUSALS = [*broadcast.REFUSALS, *segment.REFUSALS]
