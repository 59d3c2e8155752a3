"""What a run that starts from a checkpoint's weights takes over, so that it keeps what they have learned."""

import dataclasses

from mario_ppo.base.settings import Values
from mario_ppo.config import Config, as_meant
from mario_ppo.config.choices import Choices
from mario_ppo.game.settings import RewardSettings
from mario_ppo.runs.checkpoint import Checkpoint
from mario_ppo.schedule import Schedule

_REWARDS = [each.name for each in dataclasses.fields(RewardSettings) if each.name != "extra_reward"]
_KEPT = "gamma", "wait_cost", *_REWARDS, "muon_rows"  # what the critic learned, and what suits the network's width
_GENTLER = "lr", "lr_floor", "lr_restart", "entropy_weight", "entropy_floor", "imitation_weight", "eval_sharpness"


def for_new_run(choices: Choices, source: Checkpoint) -> Choices:
    """The user's own settings still come first."""
    choices, stored = choices.inheriting(source), as_meant(source.settings, source.format)
    config = choices.config()
    if stored["env"] != config.other_game.env:
        return choices
    before = Config().updated(stored)
    taken = {name: stored[name] for name in _KEPT if name in stored}
    if source.about.get("guide_used") or source.progress.get("guide_used"):
        phase = Schedule(before.ppo, before.guidance).phase(source.progress.get("steps", 0))
        taken["death_penalty"] *= phase.death_weight
    if before.game.rom == config.game.rom and set(config.game.played_stages) <= set(before.game.played_stages):
        taken |= _gentler(config, source.about.get("sharpness", before.evaluation.eval_sharpness))
    return dataclasses.replace(choices, preset=choices.preset | taken)


def for_resuming(choices: Choices, run: Checkpoint) -> Choices:
    """The same command again means what it meant when the run began."""
    choices, stored = choices.inheriting(run), as_meant(run.settings, run.format)
    taken = {name: stored[name] for name in (*_KEPT, *_GENTLER) if name in stored}
    return dataclasses.replace(choices, preset=choices.preset | taken)


def _gentler(config: Config, sharpness: float) -> Values:
    """On stages that it knows, a policy goes on as at the end of annealing, and imitates no route."""
    ppo = config.ppo
    gentler: Values = {
        "lr": ppo.lr * ppo.lr_floor,
        "lr_floor": 1.0,
        "lr_restart": 0,
        "entropy_weight": ppo.entropy_weight * ppo.entropy_floor,
        "entropy_floor": 1.0,
    }
    # A new sharpness would change the starting policy, which `best` must never fall below.
    for_mario = {"imitation_weight": 0.0, "eval_sharpness": sharpness}
    return gentler if config.other_game.env else gentler | for_mario
