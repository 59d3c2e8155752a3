"""Training in this process, which saves the seconds that importing torch takes."""

import os
import pickle
from unittest import mock

from filelock import FileLock

from mario_ppo.config import checked_values
from mario_ppo.config.choices import Choices
from mario_ppo.runs.display import Plotter
from mario_ppo.trainer.launch import launch
from mario_ppo.trainer.preparation import Request
from tests.running import SMALL, STEPS_PER_UPDATE


def train_here(folder, updates, init_from=None, **values):
    values = SMALL | {"workers": 0, "total_steps": updates * STEPS_PER_UPDATE} | values
    with mock.patch.object(Plotter, "draw"):  # the PDFs would take longer than the run; other tests draw them
        return launch(Request(Choices(checked_values(values)), folder, resume=True, init_from=init_from))


def made_once(tmp_path_factory, name, make):
    """A folder, and what `make` gave when it filled it. pytest's processes share them."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with FileLock(shared / f"{name}.lock"):
        if not (result := shared / f"{name}.pickle").exists():
            result.write_bytes(pickle.dumps(make(shared / name)))
    return shared / name, pickle.loads(result.read_bytes())
