"""The checks that a cell passes or fails by itself. Each gives the name of its rule, or null."""

import polars as pl

from engine.disclosure.rules import Rules

FEW, ZERO, DOMINANCE, GROUP_SHARE = "count", "zero", "dominance", "group share"
NO_SPREAD, FREEDOM = "no spread", "degrees of freedom"
SECONDARY, DIFFERENCING, UNCOUNTED = "secondary", "differencing", "not counted"
EXACTLY = 1e-12
"""A share that is at a limit must not fall on either side of it by rounding."""


def broken(rule: str, condition: pl.Expr) -> pl.Expr:
    return pl.when(condition).then(pl.lit(rule))


def too_few(persons: pl.Expr, rules: Rules) -> pl.Expr:
    return pl.coalesce(
        broken(FEW, persons.is_between(1, rules.min_persons - 1)),
        broken(ZERO, (persons == 0) & rules.hide_zeros),
    )


def dominated(rules: Rules) -> pl.Expr:
    """Judge the columns `total`, `largest` and `second`, which are absolute. A total of 0 passes."""
    total, largest = pl.col("total"), pl.col("largest")
    top_two = largest + pl.col("second")
    fails = largest > total * (rules.largest_share + EXACTLY)
    if rules.top_two_share:
        fails |= top_two >= total * (rules.top_two_share - EXACTLY)
    if rules.rest_share:
        fails |= total - top_two < largest * (rules.rest_share - EXACTLY)
    return broken(DOMINANCE, fails & (total > 0))


def too_common(persons: pl.Expr, group: pl.Expr, rules: Rules) -> pl.Expr:
    return broken(GROUP_SHARE, (persons > 0) & (persons >= group * (rules.group_share - EXACTLY)))


def too_little_freedom(freedom: pl.Expr, rules: Rules) -> pl.Expr:
    return broken(FREEDOM, freedom < rules.min_freedom)


def failed_check(rules: Rules) -> pl.Expr:
    return pl.coalesce(too_few(pl.col("persons"), rules), dominated(rules))


def rounded(counts: pl.Expr, rules: Rules) -> pl.Expr:
    """Return counts at the nearest multiple of `round_to`; half way goes up."""
    base = rules.round_to
    return counts if base == 1 else (counts + base // 2) // base * base
