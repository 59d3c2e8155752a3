"""One episode, kept so that it can be saved as a replay or watched."""

import bisect
from dataclasses import dataclass

import numpy as np

from mario_ppo.base.batch import Array
from mario_ppo.evaluation.scoring import Player, batch_seed, play_out
from mario_ppo.evaluation.settings import Mode
from mario_ppo.game.actions import ACTION_SETS
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.replay import Replay
from mario_ppo.learning.networks.actor_critic import ValuedOutput
from mario_ppo.learning.networks.distributions import Categorical
from mario_ppo.learning.networks.policy import Output, Policy


@dataclass(frozen=True)
class Decision:
    frame: int
    view: Array
    """The newest picture of the stack."""

    probabilities: Array
    action: int
    value: float


@dataclass(frozen=True)
class Recording:
    replay: Replay
    decisions: list[Decision]
    action_buttons: tuple[int, ...]

    def decision_at(self, frame: int) -> Decision:
        return self.decisions[max(bisect.bisect(self.decisions, frame, key=lambda each: each.frame) - 1, 0)]


def record_episode(policy: Policy, task: MarioTask, mode: Mode, seed: int) -> Recording:
    """The first of the episodes that scoring plays with this seed."""
    key = batch_seed(seed, mode, 0)
    env = task.make(range(1), key, task.spec.allocate(1))
    env.load()
    buttons, entrance = bytearray(env.opening_buttons(0)), env.entrance(0)
    env.stepper.on_frame = lambda _, pressed: buttons.append(pressed[0])
    decisions = []

    def note(actions: Array, output: Output) -> None:
        assert isinstance(output, ValuedOutput) and isinstance(output.distribution, Categorical)
        probabilities = np.exp(output.distribution.log_probs[0].numpy())
        seen = np.split(env.observations["frames"][0], task.observation.stack)[-1].copy()
        decisions.append(Decision(len(buttons), seen, probabilities, int(actions[0]), float(output.values[0])))

    play_out(env, Player(policy, mode, key, 1), note)
    # Idle and sticky frames fall between steps.
    frame_skip = task.game.frame_skip if mode == "greedy" and not task.head_starts else 1
    stage, pressed = task.game.played_stages[0], bytes(buttons[::frame_skip])
    replay = Replay(stage, frame_skip, pressed, entrance.random_state, rom=task.game.rom)
    return Recording(replay, decisions, ACTION_SETS[task.game.actions])
