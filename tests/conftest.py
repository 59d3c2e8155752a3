import logging
import os

import pytest
from hypothesis import settings

from mario_ppo.cli import main
from tests.running import outcome, run, small_run

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture
def cli(capsys):
    """Runs a command in this process. Gives its exit code, output and errors."""

    def call(*words):
        code = main(list(map(str, words)))
        return code, *capsys.readouterr()

    yield call
    logging.getLogger("mario_ppo").handlers, logging.getLogger("mario_ppo").propagate = [], True


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A real run with an evaluator: its folder, and the finished process."""
    from tests.helpers import made_once

    return made_once(tmp_path_factory, "マリオ $run; 1", lambda folder: run(*small_run(folder, 5, eval_share=0.5)))


@pytest.fixture(scope="session")
def hasty(tmp_path_factory):
    """A checkpoint that mostly runs right, so that its episodes end long before the game's clock does."""
    from mario_ppo.runs.checkpoint import read_checkpoint
    from tests.helpers import train_here

    folder = tmp_path_factory.mktemp("hasty")
    train_here(folder, 0, eval_sharpness=1)
    checkpoint = read_checkpoint(folder / "checkpoints" / "latest.safetensors")
    checkpoint.weights["actor.bias"] = checkpoint.weights["actor.bias"].copy()
    checkpoint.weights["actor.bias"][1:3] = 3, 1
    (folder / "hasty").write_bytes(checkpoint.to_bytes())
    return folder / "hasty"


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """The outcome of 12 updates with nothing in their way."""
    from tests.helpers import train_here

    folder = tmp_path_factory.mktemp("unbroken")
    train_here(folder, 12)
    return outcome(folder)
