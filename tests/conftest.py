import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings
from town import Ended, write_town

import tiescope

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")

FEW_BUT_LONG = ("test_installing", "test_real_studies", "test_kills", "test_sample", "test_sample_layouts")


def pytest_addoption(parser):
    parser.addoption(
        "--long", action="store_true", help="run the slow checks, and others with all their seeds"
    )


def pytest_collection_modifyitems(items):
    """Start with the long files and end with the short ones, so that parallel workers finish together."""
    tests_in = Counter(item.path for item in items)
    items.sort(key=lambda item: (item.path.stem not in FEW_BUT_LONG, -tests_in[item.path], item.path))


@pytest.fixture(scope="session")
def long(request):
    return request.config.getoption("--long")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and check values, which lies beside the project."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the folder ../shared with real data and check values is absent")
    return folder


@pytest.fixture(scope="session")
def toys():
    """The small invented check tables."""
    return Path(__file__).parent / "toys"


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tiescope", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            tiescope.main()
        return Ended(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def town(tmp_path):
    """The path of a small study that has not run."""
    return write_town(tmp_path)


@pytest.fixture(scope="session")
def _finished_town(tmp_path_factory):
    study = write_town(tmp_path_factory.mktemp("town"))
    tiescope.open(study).run(progress=False)
    return study


@pytest.fixture
def finished(_finished_town, tmp_path):
    """The same after a run, in a copy of its own."""
    return shutil.copytree(_finished_town.parent, tmp_path / "copy", copy_function=shutil.copy) / "study.toml"
