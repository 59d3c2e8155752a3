"""Training and the command line in this process, which saves the seconds that importing torch takes."""

from mario_ppo.config import checked_values
from mario_ppo.config.choices import Choices
from mario_ppo.trainer.launch import launch
from mario_ppo.trainer.preparation import Request
from tests.running import SMALL, STEPS_PER_UPDATE


def train_here(folder, updates, init_from=None, **values):
    values = SMALL | {"workers": 0, "total_steps": updates * STEPS_PER_UPDATE} | values
    return launch(Request(Choices(checked_values(values)), folder, resume=True, init_from=init_from))
