"""Episodes whose buttons are kept: to be watched, saved as a replay, or handed over to another policy."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mario_ppo.base import randomness
from mario_ppo.base.batch import Episode
from mario_ppo.emulator.interface import Bytes, Indices
from mario_ppo.evaluation.decisions import Decision, Witness
from mario_ppo.evaluation.scoring import EPISODES_AT_ONCE, Player, batch_seed, play_episodes, play_out
from mario_ppo.evaluation.settings import Mode
from mario_ppo.game.consoles import Outcome
from mario_ppo.game.environment import MarioEnv, MarioEpisode, MarioTask
from mario_ppo.game.replay import Replay
from mario_ppo.game.starts import HeadStarts, Opening, StageStarts
from mario_ppo.kernels.network import Chooser


@dataclass(frozen=True)
class Recording:
    replay: Replay
    explain: Callable[[], dict[int, Decision]]
    """Plays the episode again, more slowly. Gives each decision, by the number of the first frame that it steers."""


def _taped(task: MarioTask, count: int, key: int) -> tuple[MarioEnv, list[bytearray]]:
    """An environment that plays one episode in each console, and each one's buttons for every frame so far."""
    env = task.make(range(count), key, task.spec.allocate(count))
    env.load()
    tapes = [bytearray(opening.idle_frames) + opening.buttons for opening in env.state.opening]

    def note(consoles: Indices, pressed: Bytes) -> None:
        for console, buttons in zip(consoles.tolist(), pressed.tolist(), strict=True):
            tapes[console].append(buttons)

    env.restarts_itself = False
    env.consoles.listeners.append(note)
    return env, tapes


def record_episode(policy: Chooser, task: MarioTask, mode: Mode, seed: int) -> Recording:
    """The first of the episodes that scoring plays with this seed."""
    key = batch_seed(seed, mode, 0)

    def explain() -> dict[int, Decision]:
        (env, (tape,)), decisions = _taped(task, 1, key), dict[int, Decision]()
        play_out(env, Player(Witness(policy, task, lambda made: decisions.update({len(tape): made})), mode, key, 1))
        return decisions

    env, (buttons,) = _taped(task, 1, key)
    play_out(env, Player(policy, mode, key, 1))
    opening = env.state.opening[0]
    frame_skip = (
        task.game.frame_skip if mode == "greedy" and not opening.buttons else 1
    )  # other frames lie between steps
    replay = Replay(env.state.start[0].stage, frame_skip, bytes(buttons[::frame_skip]), opening.entrance.random_state)
    return Recording(replay, explain)


@dataclass(frozen=True)
class HeadStart:
    played: MarioEpisode
    opening: Opening | None
    """What leads to the handover. None if the episode ended before it."""


def head_starts(policy: Chooser, task: MarioTask, mode: Mode, until_x: int, count: int, seed: int) -> list[HeadStart]:
    """Episodes that are cut short at this x, for another policy to go on with."""
    task, starts = dataclasses.replace(task, starts=StageStarts(task.game, mode == "shuffled", goal=until_x)), []
    for first in range(0, count, EPISODES_AT_ONCE):
        size, key = min(EPISODES_AT_ONCE, count - first), randomness.key(seed, "assist", mode, first)
        env, tapes = _taped(task, size, key)
        for played, tape, began in zip(
            play_out(env, Player(policy, mode, key, size)), tapes, env.state.opening, strict=True
        ):
            assert isinstance(played, MarioEpisode)
            has_arrived = played.outcome == Outcome.UNFINISHED and played.x >= until_x
            starts.append(HeadStart(played, Opening(began.entrance, buttons=bytes(tape)) if has_arrived else None))
    return starts


def handed_over(task: MarioTask, starts: Sequence[HeadStart]) -> MarioTask:
    """The task whose episodes go on from those of these starts that reached the handover."""
    return dataclasses.replace(task, starts=HeadStarts(tuple(start.opening for start in starts if start.opening)))


def play_on(policy: Chooser, task: MarioTask, mode: Mode, starts: list[HeadStart], seed: int) -> list[Episode]:
    """Each whole episode of the pair, those that never reached the handover included."""
    episodes: list[Episode] = [start.played for start in starts if not start.opening]
    arrived = [start for start in starts if start.opening]
    for first in range(0, len(arrived), EPISODES_AT_ONCE):
        batch = arrived[first : first + EPISODES_AT_ONCE]
        rests = play_episodes(policy, handed_over(task, batch), mode, range(first, first + len(batch)), seed)
        episodes += [
            dataclasses.replace(rest, steps=start.played.steps + rest.steps, reward=start.played.reward + rest.reward)
            for start, rest in zip(batch, rests, strict=True)
        ]
    return episodes
