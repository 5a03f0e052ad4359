"""A grid keeps the vectors that it still needs, and gives the tables of a run that keeps all."""

import shutil
from dataclasses import replace

import pytest
from clusters import assert_same_tables, watched
from town import edit, write_town

import tiescope
from sessions.exports.section import Export
from sessions.following import Follower
from sessions.session import as_recorded
from sessions.status import status_of
from sessions.verifying import _is_close

GRID = "dimension = 4\nnum_walks = [2, 5, 10, 20]\n"
THRIFTY = "[limits]\nspare_gb = 0\n"


def stored(study, name="vectors.npy"):
    """Return the names of the steps that have this file on disk."""
    steps = tiescope.open(study).plan().steps.values()
    return {step.name for step in steps if step.result and (step.result.folder / name).exists()}


def run_watching(study, **options):
    """Return the steps computed, and the most files of vectors that were on disk at once."""
    counts = [0]

    def listen(event):
        counts.append(len(list(study.parent.glob("*.tiescope/results/*/vectors.npy"))))

    return watched(study, listen).run(**options).computed, max(counts)


@pytest.fixture(scope="module")
def grids(tmp_path_factory):
    studies = []
    for limits in (THRIFTY, ""):
        studies.append(study := write_town(tmp_path_factory.mktemp("grid")))
        edit(study, "dimension = 4\nnum_walks = 20\n", GRID + limits)
    return [(study, *run_watching(study)) for study in studies]


@pytest.fixture
def thrifty(grids, tmp_path):
    return shutil.copytree(grids[0][0].parent, tmp_path / "thrifty") / "study.toml"


def loser(study):
    opened = tiescope.open(study)
    names = opened.table("embeddings")["embedding"]
    return next(name for name in names if name != opened.table("explained")["embedding"][0])


def test_only_the_leader_and_the_embedding_in_hand_are_on_disk(grids):
    (thrifty, computed, most), (roomy, _, all_kept) = grids
    best = tiescope.open(thrifty).table("explained")["embedding"][0]
    assert (most, all_kept) == (4, 8)
    assert stored(thrifty) == {f"embed {best}", f"dine {best}"}
    assert len(computed) == len(set(computed))
    assert run_watching(thrifty)[0] == []
    assert_same_tables(thrifty, roomy)


def test_another_outcome_brings_each_embedding_back_in_turn(thrifty, grids, tmp_path):
    roomy = shutil.copytree(grids[1][0].parent, tmp_path / "roomy") / "study.toml"
    for study in (thrifty, roomy):
        study.write_text(study.read_text() + '[outcomes.mood]\ncolumn = "mood"\nkind = "number"\n')
    computed, most = run_watching(thrifty)
    assert sum(name.startswith("embed") for name in computed) == 3
    assert not any(name.startswith("predict vote") for name in computed)
    assert most <= 6
    assert not any(name.startswith("embed") for name in run_watching(roomy)[0])
    assert_same_tables(thrifty, roomy)


def test_pinning_an_evicted_embedding_computes_it_again_for_the_export(thrifty):
    name = loser(thrifty)
    thrifty.write_text(thrifty.read_text() + f'[explain]\nembedding = "{name}"\n')
    run_watching(thrifty)
    assert stored(thrifty) == {f"embed {name}", f"dine {name}"}
    assert stored(thrifty, "strength.npy") == {f"utility {name}"}

    thrifty.write_text(thrifty.read_text().split("[explain]")[0])
    best = tiescope.open(thrifty).table("explained")["embedding"][0]
    with pytest.raises(tiescope.InputError, match="removed to save disk"):
        tiescope.open(thrifty).export(None, tables=["utility"])
    assert run_watching(thrifty)[0] == [f"embed {best}", f"dine {best}"]
    tiescope.open(thrifty).export(None, tables=["utility"])


def test_persons_says_how_to_get_evicted_vectors_back(thrifty, cli, tmp_path):
    name, out = loser(thrifty), tmp_path / "persons.parquet"
    refused = cli("persons", thrifty, "-o", out, "--embedding", name)
    assert refused.status == 2
    assert f'--only "dine {name}"' in " ".join(refused.err.split())
    assert cli("run", thrifty, "--only", f"dine {name}").status == 0
    assert cli("persons", thrifty, "-o", out, "--embedding", name).status == 0


def test_the_second_best_and_the_repeats_stay_and_the_layers_go(town):
    layers = '[[embeddings]]\ndimension = 4\nnum_walks = 2\nlayers = [["leisure"], ["street", "household"]]\n'
    more = layers + "[explain]\nsecond_best = true\nrepeats = 2\n" + THRIFTY
    edit(town, "dimension = 4\nnum_walks = 20\n", GRID + more)
    computed, _ = run_watching(town)
    best, second = tiescope.open(town).table("explained")["embedding"]
    assert len(computed) == len(set(computed))
    both = {f"{step} {name}" for step in ("embed", "dine") for name in (best, second)}
    assert stored(town) == {*both, f"dine {best} seed 2"}
    assert stored(town, "indices.npy") == {"import town"}


def test_nothing_goes_before_it_is_scored_or_where_no_outcome_judges(town):
    edit(town, "dimension = 4\nnum_walks = 20\n", GRID + THRIFTY)
    assert run_watching(town, until="dine")[1] == 8
    town.write_text('[networks.town]\nties = "ties.csv"\n[[embeddings]]\nepochs = 1\n' + GRID + THRIFTY)
    run_watching(town)
    assert len(stored(town)) == 8


def test_a_spare_embedding_takes_nothing_from_one_that_shares_its_result(town):
    """Layers that hold every tie give the vectors of the whole network, under the same key."""
    twin = '[[embeddings]]\ndimension = 4\nnum_walks = 2\nlayers = [["leisure", "street", "household"]]\n'
    edit(town, "num_walks = 20\n", f"num_walks = 2\n{twin}{THRIFTY}")
    begun = []

    def listen(event):
        if event["event"] == "step_began":
            assert event["step"] not in begun
            begun.append(event["step"])

    watched(town, listen).run()
    assert (sum(name.startswith("embed") for name in begun), len(stored(town))) == (1, 4)


def test_gensim_s_vectors_stay_for_they_cannot_be_made_again(town):
    pytest.importorskip("gensim")
    edit(town, "num_walks = 20\n", 'backend = ["numba", "gensim"]\n')
    assert [step.name for step in tiescope.open(town).plan().kept] == ["embed DeepWalk 4 town backend gensim"]


def test_a_lower_allowance_frees_the_disk_before_the_first_step(grids, tmp_path):
    study = shutil.copytree(grids[1][0].parent, tmp_path / "roomy") / "study.toml"
    study.write_text(study.read_text() + THRIFTY)
    shutil.rmtree(tiescope.open(study).plan().steps["work an example of utility"].result.folder)
    seen = []
    watched(study, lambda event: event["event"] == "step_began" and seen.append(len(stored(study)))).run()
    assert seen == [2]


def test_an_embedding_on_its_way_back_is_shown_counted_and_keeps_its_checkpoint(thrifty, cli):
    name, plan = loser(thrifty), tiescope.open(thrifty).plan()
    raw, follower, states = plan.steps[f"embed {name}"], Follower(plan.workspace), []

    def stop_in_it(event):
        if event["event"] == "step_began":
            states.append(status_of(plan, Export()).steps[raw.name].state(follower.poll()))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        watched(thrifty, stop_in_it).run(only=f"dine {name}")
    assert states == ["running"]
    (checkpoint := plan.workspace.checkpoints / f"{raw.key}.0").mkdir(parents=True)
    assert (cli("clean", thrifty, "--yes").status, checkpoint.exists()) == (0, True)

    thrifty.write_text(thrifty.read_text().replace(THRIFTY, THRIFTY + "disk_gb = 1e-9\n"))
    assert "more disk" in cli("run", thrifty, "--only", f"dine {name}").err


def test_verifying_takes_a_file_that_it_has_evicted_for_different(grids):
    (thrifty, *_), (roomy, *_) = grids
    new, old = (tiescope.open(study).plan().steps[f"embed {loser(roomy)}"] for study in (thrifty, roomy))
    other = replace(new.result, digests={**new.result.digests, "vectors.npy": "0"})
    assert not _is_close(as_recorded(old), other)
