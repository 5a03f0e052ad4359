"""Which view draws which table."""

from tui.views import explanation, network, prediction
from tui.views.view import View

VIEWS: dict[str, View] = {
    "layers": network.layers,
    "relations": network.relations,
    "linkage": network.linkage,
    "classes": network.classes,
    "scores": prediction.scores,
    "verdicts": prediction.verdicts,
    "importance": explanation.importance,
    "shap_deciles": explanation.importance,
    "utility": explanation.utility,
    "utility_histogram": explanation.utility_histogram,
    "strength": explanation.strength,
    "strength_correlations": explanation.strength_correlations,
}
