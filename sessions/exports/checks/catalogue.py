"""The check of every table that may leave, by the table's name."""

from collections.abc import Callable

from sessions.exports.checks import descriptions, models, region_utility, regions, shap, ties, utility
from sessions.exports.desk import Desk
from sessions.exports.sheet import Sheet

CHECKS: dict[str, Callable[[Desk], Sheet]] = {
    check.__name__: check
    for module in (descriptions, ties, models, shap, utility, regions, region_utility)
    for check in module.CHECKS
}
