"""A frozen policy that plays the start of a stage for another."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mario_ppo.base import randomness
from mario_ppo.base.batch import Episode
from mario_ppo.emulator.interface import Bytes, Indices
from mario_ppo.evaluation.scoring import EPISODES_AT_ONCE, Player, play_episodes
from mario_ppo.evaluation.settings import Mode
from mario_ppo.game.entrances import USUAL, Entrance
from mario_ppo.game.environment import MarioTask
from mario_ppo.learning.networks.policy import Policy


@dataclass(frozen=True)
class HeadStart:
    buttons: bytes | None
    """The buttons of each frame, or None if the episode ended before the handover."""

    played: Episode
    entrance: Entrance = USUAL


def head_starts(policy: Policy, task: MarioTask, mode: Mode, until_x: int, count: int, seed: int) -> list[HeadStart]:
    batches = ((min(EPISODES_AT_ONCE, count - first), first) for first in range(0, count, EPISODES_AT_ONCE))
    keyed = ((size, randomness.key(seed, "assist", mode, first)) for size, first in batches)
    return [start for size, key in keyed for start in _play_batch(policy, task, mode, until_x, size, key)]


def _play_batch(policy: Policy, task: MarioTask, mode: Mode, until_x: int, count: int, key: int) -> list[HeadStart]:
    env, player = task.make(range(count), key, task.spec.allocate(count)), Player(policy, mode, key, count)
    env.load()
    buttons = [bytearray(env.opening_buttons(slot)) for slot in range(count)]

    def note(consoles: Indices, pressed: Bytes) -> None:
        for console, each in zip(consoles.tolist(), pressed.tolist(), strict=True):
            buttons[console].append(each)

    env.stepper.on_frame = note
    active, actions, steps, rewards = np.ones(count, bool), np.zeros(count, int), np.zeros(count, int), np.zeros(count)
    ended: dict[int, HeadStart] = {}
    while (active := active & (env.consoles.facts(np.arange(count)).x < until_x)).any():
        actions[active] = player.act(env.observations, np.flatnonzero(active))[0]
        step = env.step(actions, active)
        steps, rewards = steps + active, rewards + step.rewards
        for episode in step.episodes:
            active[episode.slot], ended[episode.slot] = False, HeadStart(None, episode)
    for slot in set(range(count)) - set(ended):
        played = Episode(slot, int(steps[slot]), float(rewards[slot]))
        ended[slot] = HeadStart(bytes(buttons[slot]), played, env.entrance(slot))
    return [ended[slot] for slot in range(count)]


def handed_over(task: MarioTask, starts: Sequence[HeadStart]) -> MarioTask:
    """The task whose episodes go on from these starts, which all reached the handover."""
    buttons, entrances = tuple(start.buttons or b"" for start in starts), tuple(start.entrance for start in starts)
    return dataclasses.replace(task, head_starts=buttons, head_start_entrances=entrances)


def play_on(policy: Policy, task: MarioTask, mode: Mode, starts: list[HeadStart], seed: int) -> list[Episode]:
    """Each whole episode of the pair, those that never reached the handover included."""
    episodes = [start.played for start in starts if start.buttons is None]
    arrived = [start for start in starts if start.buttons is not None]
    for first in range(0, len(arrived), EPISODES_AT_ONCE):
        batch = arrived[first : first + EPISODES_AT_ONCE]
        rests = play_episodes(policy, handed_over(task, batch), mode, range(first, first + len(batch)), seed)
        episodes += [
            dataclasses.replace(rest, steps=start.played.steps + rest.steps, reward=start.played.reward + rest.reward)
            for start, rest in zip(batch, rests, strict=True)
        ]
    return episodes
