"""From a study to its steps. A pure function of the study and the finished results."""

from sessions.sections import StudyFile
from sessions.stages.embeddings import plan_embeddings
from sessions.stages.explanation import plan_explanation
from sessions.stages.networks import check_networks, plan_networks
from sessions.stages.people import check_people, plan_people
from sessions.stages.prediction import plan_predictions
from sessions.stages.respondents import plan_early_outcomes, plan_outcomes
from sessions.steps import Plan
from sessions.store import Workspace


def check_headers(study: StudyFile) -> None:
    """Refuse what the headers of the files already show to be wrong."""
    check_people(study)
    check_networks(study)


def make_plan(study: StudyFile, workspace: Workspace) -> Plan:
    """Return the steps in the order to run them: those that can refuse the input come first."""
    plan = Plan(workspace)
    people = plan_people(plan, study)
    plan_early_outcomes(plan, study, people)
    networks = plan_networks(plan, study, people.persons)
    outcomes = plan_outcomes(plan, study, people, networks)
    embeddings = plan_embeddings(plan, study, networks, outcomes)
    for outcome in outcomes:
        plan_explanation(plan, study, people, plan_predictions(plan, study, outcome, embeddings), embeddings)
    return plan
