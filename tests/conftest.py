import gc
import os
import signal
import sys
from pathlib import Path

import pytest
import tiny

from oolong.cli import main
from oolong.report.render import drawing

SHARED = Path(__file__).parents[2] / "shared"


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="let the tests use this machine's CUDA GPU")


def pytest_configure(config):
    """The expected values are a CPU's, in fp32, and `device: auto` would take a GPU and bf16."""
    if not config.getoption("gpu"):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["OOLONG_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def usual_ctrl_c():
    """A shell starts background jobs with Ctrl-C ignored, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def quick_collection():
    """Every training job ends by collecting garbage, and going through all that is imported takes longer than a job."""
    gc.freeze()


@pytest.fixture(autouse=True)
def quick_figures(request, monkeypatch):
    """Figures are empty files, except under the marker `draws`, which may name the only formats to draw."""
    marker = request.node.get_closest_marker("draws")
    formats = (marker.args or drawing.FORMATS) if marker else ()
    empty = dict.fromkeys(drawing.FORMATS, b"")
    render = drawing.render
    monkeypatch.setattr(drawing, "FORMATS", formats)
    monkeypatch.setattr(drawing, "render", lambda figure: empty | render(figure) if formats else empty)


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the real data sets in ../shared are not here")
    return SHARED


@pytest.fixture(scope="session")
def zoo(tmp_path_factory):
    """Folders of tiny random models, built on first use."""
    return tiny.Zoo(tmp_path_factory.mktemp("models"))


@pytest.fixture
def study(zoo, tmp_path):
    """A study small enough to run in a second."""
    tiny.write_task(tmp_path)
    return {
        "models": [str(zoo.folder("roberta"))],
        "tasks": [{"name": "toy", "train": str(tmp_path / "train.csv"), "eval": str(tmp_path / "dev.csv")}],
        "conditions": ["original", "reverse"],
        "seeds": [1],
        "finetune": {"learning_rates": [1e-3], "epochs": 1, "batch_size": 8},
        "continued": {"corpus": str(tmp_path / "corpus.txt"), "words": 600, "batch_size": 16},
    }


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def call(*arguments, code=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["oolong", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        captured = capsys.readouterr()
        call.stderr = captured.err
        assert stop.value.code == code, captured.err
        return captured.err if code else captured.out

    return call


@pytest.fixture
def out(tmp_path):
    return tmp_path / "store"
