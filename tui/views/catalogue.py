"""Which view draws which table."""

from tui.views import communities, connectivity, embeddings, explanation, network, prediction, regions
from tui.views.view import View

VIEWS: dict[str, View] = {
    "layers": network.layers,
    "relations": network.relations,
    "degrees": network.degrees,
    "embeddings": embeddings.training,
    "dine": embeddings.dine,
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
    "region_strength": regions.strength,
    "region_correlations": regions.correlations,
    "region_pair_extremes": regions.extremes,
    "similarity": connectivity.similarity,
    "similarity_by_distance": connectivity.similarity_by_distance,
    "similarity_scatter": connectivity.scatter,
    "decay": connectivity.decay,
    "decay_bins": connectivity.decay,
    "heaviest_pairs": connectivity.heaviest,
    "communities": communities.communities,
    "community_profiles": communities.profiles,
    "ami": communities.ami,
}
