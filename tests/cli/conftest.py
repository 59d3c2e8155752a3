import logging

import pytest

from mario_ppo.cli import main
from tests.running import run, small_run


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
    folder = tmp_path_factory.mktemp("cli") / "マリオ $run; 1"
    return folder, run(*small_run(folder, 5, eval_share=0.5))
