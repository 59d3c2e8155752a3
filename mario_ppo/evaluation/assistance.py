"""A frozen policy that plays the start of a stage for another."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from mario_ppo import randomness
from mario_ppo.batch import Episode
from mario_ppo.evaluation.scoring import Player, play_episodes
from mario_ppo.evaluation.settings import Mode
from mario_ppo.game.environment import MarioTask
from mario_ppo.learning.policy import Policy

_ONLY = np.array([0])


@dataclass(frozen=True)
class HeadStart:
    buttons: bytes | None
    """Those of each frame, or None if the episode ended before the handover."""

    played: Episode


def head_start(policy: Policy, task: MarioTask, mode: Mode, until_x: int, *stream: int | str) -> HeadStart:
    key = randomness.key(*stream)
    env, player = task.make(range(1), key, task.spec.allocate(1)), Player(policy, mode, key, 1)
    env.load(None, lambda: None)
    buttons, steps, reward = bytearray(env.opening_buttons(0)), 0, 0.0
    env.on_frame = lambda pressed: buttons.append(pressed[0])
    while env.consoles.facts(_ONLY).x[0] < until_x:
        step = env.step(player.act(env.observations, _ONLY)[0])
        if step.episodes:
            return HeadStart(None, step.episodes[0])
        steps, reward = steps + 1, reward + float(step.rewards[0])
    return HeadStart(bytes(buttons), Episode(0, steps, reward))


def play_on(policy: Policy, task: MarioTask, mode: Mode, starts: list[HeadStart], seed: int) -> list[Episode]:
    """Each whole episode of the pair, those that never reached the handover included."""
    episodes = []
    for number, start in enumerate(starts):
        if start.buttons is None:
            episodes.append(start.played)
            continue
        handed_over = dataclasses.replace(task, head_starts=(start.buttons,))
        (rest,) = play_episodes(policy, handed_over, mode, range(number, number + 1), seed)
        steps, reward = start.played.steps + rest.steps, start.played.reward + rest.reward
        episodes.append(dataclasses.replace(rest, steps=steps, reward=reward))
    return episodes
