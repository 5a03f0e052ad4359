"""A study that asks for a GPU, on a computer that has none."""

import json
import shutil

import pytest
from town import edit, read_events

import tiescope
from engine.errors import InputError
from engine.prediction import boosting
from sessions import digests
from sessions.gpu import uses_gpu
from sessions.verifying import verify

EMBEDDING = "num_walks = 20", 'num_walks = 20\ndevice = "cuda"'
PREDICTION = '["linear"]', '["linear", "xgb"]\ndevice = "cuda"'
without_gpu = pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="this computer has a GPU")


@without_gpu
@pytest.mark.parametrize(("change", "work"), [(EMBEDDING, "DeepWalk"), (PREDICTION, "XGBoost")])
def test_a_run_is_refused_before_its_first_step(town, cli, change, work, recwarn):
    edit(town, *change)
    ended = cli("run", town)
    assert ended.status == 2
    assert f"{work} is to run on a GPU" in ended.err
    assert 'or set device to "cpu"' in " ".join(ended.err.split())
    assert "step_began" not in json.dumps(read_events(town.with_suffix(".tiescope") / "sessions" / "0001"))
    assert not [warning for warning in recwarn if "GPU" in str(warning.message)]
    assert cli("run", town, "--until", "network").status == 0


@without_gpu
def test_the_command_python_and_dine_on_a_file_are_refused(town, cli, monkeypatch):
    monkeypatch.chdir(town.parent)
    assert (
        "LINE is to run on a GPU"
        in cli("embed", "ties.csv", "-o", "v.csv", "--method", "line", "--device", "cuda").err
    )
    assert 'write "cpu" or "cuda"' in cli("embed", "ties.csv", "-o", "v.csv", "--device", "gpu").err
    with pytest.raises(InputError, match="DeepWalk is to run on a GPU"):
        tiescope.embed("ties.csv", device="cuda")
    edit(town, "dimension = 4\nnum_walks = 20", 'file = "survey.csv"\ndevice = "cuda"')
    assert "DINE is to run on a GPU" in cli("run", town).err


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        (EMBEDDING[0], f'{EMBEDDING[1]}\nbackend = "gensim"', 'backend "gensim" cannot use'),
        (EMBEDDING[0], f"{EMBEDDING[1]}\n[[embeddings]]\ndimension = 4\n{EMBEDDING[0]}", "different devices"),
        ("trials = 2", 'trials = 2\ndevice = "cuda"', "not among the estimators"),
    ],
)
def test_a_device_that_would_go_unused_is_refused(town, old, new, problem):
    edit(town, old, new)
    with pytest.raises(InputError, match=problem):
        tiescope.open(town).plan()


def test_only_the_steps_on_a_gpu_have_a_device_in_their_key(finished):
    study = tiescope.open(finished)
    before = {name: step.key for name, step in study.plan().steps.items()}
    assert not any("device" in json.dumps(step.recipe) for step in study.plan().steps.values())
    edit(finished, "num_walks = 20", 'num_walks = 20\ndevice = "cpu"')
    assert {name: step.key for name, step in study.plan().steps.items()} == before
    edit(finished, '"cpu"', '"cuda"')
    edit(finished, *PREDICTION)
    steps = study.plan().steps
    assert steps["embed DeepWalk 4 town"].key != before["embed DeepWalk 4 town"]
    assert steps["predict vote: covariates, linear"].result
    assert {name for name, step in steps.items() if uses_gpu(step)} == {
        name
        for name in steps
        if name.startswith(("embed ", "dine ")) or (name.startswith("predict ") and ", xgb" in name)
    }


def test_every_fit_goes_to_the_gpu_and_its_results_are_read_without_one(
    town, cli, monkeypatch, tmp_path_factory
):
    """The stand-in for a GPU is XGBoost on the CPU, with a configuration that says otherwise."""
    asked, grow = [], boosting._grow
    says_cuda = json.dumps({"learner": {"generic_param": {"device": "cuda:0"}}})

    def noting(*arguments):
        asked.append(boosting._GPU.locked())
        return grow(*arguments)

    edit(town, '["linear"]', '["xgb"]\nfolds = 2\ninner_folds = 2\ndevice = "cuda"')
    study = tiescope.open(town)
    monkeypatch.setattr(boosting, "TREES", 5)
    with monkeypatch.context() as patched:
        patched.setattr(boosting.xgboost.Booster, "save_config", lambda _: says_cuda)
        patched.setattr(boosting, "_grow", noting)
        study.run(progress=False, jobs=1)
        assert set(asked) == {True}
        assert "gpu" in study.plan().steps["predict vote: covariates, xgb"].result.record()

        patched.setattr(boosting, "SEED", 7)
        session = study.workspace / "sessions" / "0001"
        causes = {step.step: step.detail for step in verify(study, session, jobs=1)}
        assert causes["predict vote: covariates, xgb"].startswith("back end: the GPU")
    assert study.run(progress=False).computed == []
    with monkeypatch.context() as patched:  # in a copy, it is not known at first that the fits still hold
        patched.setattr(digests, "LARGE_BYTES", town.with_name("ties.csv").stat().st_size - 1)
        moved = tiescope.open(shutil.copytree(town.parent, tmp_path_factory.mktemp("moved") / "town"))
        shutil.rmtree(moved.workspace / "results" / study.plan().steps["read survey"].key)
        assert moved.run(progress=False).computed == ["read survey"]
    assert cli("show", town, "scores").status == 0
    study.export(town.with_name("release"), tables=["scores"])
    assert list(town.with_name("release").rglob("*scores*"))
