"""From a study to its steps. A pure function of the study and the finished results."""

from sessions.sections import StudyFile
from sessions.stages.communities import plan_communities
from sessions.stages.comparison import plan_comparison
from sessions.stages.connectivity import plan_connectivity, plan_pairs
from sessions.stages.description import plan_descriptions
from sessions.stages.embeddings import plan_embeddings
from sessions.stages.explanation import Explained, plan_explanation
from sessions.stages.networks import check_networks, plan_networks, plan_own_persons
from sessions.stages.people import check_people, plan_people
from sessions.stages.prediction import plan_predictions
from sessions.stages.recurrence import plan_sensitivity, plan_stability
from sessions.stages.region_table import check_regions, plan_region_table
from sessions.stages.region_utility import plan_region_utility
from sessions.stages.regions import check_flows, plan_aggregation, plan_flows, plan_homes
from sessions.stages.respondents import plan_early_outcomes, plan_outcomes
from sessions.steps import Plan, Step
from sessions.store import Workspace


def check_headers(study: StudyFile) -> None:
    """Refuse what the headers of the files already show to be wrong."""
    check_people(study)
    check_networks(study)
    check_regions(study)
    check_flows(study)


def make_plan(study: StudyFile, workspace: Workspace) -> Plan:
    """Return the steps in the order to run them: those that can refuse the input come first."""
    plan = Plan(workspace, study.limits.spare_gb * 10**9)
    people = plan_people(plan, study)
    tables = plan_own_persons(plan, study, people.persons)
    plan_early_outcomes(plan, study, people)
    regions = plan_region_table(plan, study)
    homes = plan_homes(plan, study, regions, tables) if regions else {}
    placed = plan_flows(plan, study, regions) if regions else []

    networks = plan_networks(plan, study, tables)
    outcomes = plan_outcomes(plan, study, people, networks)
    plan_descriptions(plan, outcomes)
    placed += plan_aggregation(plan, study, networks, homes)
    weighted = plan_pairs(plan, study, regions, placed) if regions else {}

    embeddings = plan_embeddings(plan, study, networks, outcomes)
    explained: dict[str, Explained | Step] = {}
    predicted = []
    for outcome in outcomes:
        predicted.append(predictions := plan_predictions(plan, study, people, outcome, embeddings))
        explained |= plan_explanation(plan, study, people, predictions, plan_comparison(plan, predictions))
    correlations = plan_region_utility(plan, study, regions, placed, explained) if regions else {}
    for predictions in predicted:
        plan_sensitivity(plan, predictions.outcome.name, explained, correlations)
        plan_stability(plan, study, predictions, explained)
    if regions:
        plan_connectivity(plan, study, regions, weighted)
        plan_communities(plan, study, regions, weighted)
    return plan
