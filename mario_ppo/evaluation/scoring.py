"""Plays a policy in each mode, and sums up how it did."""

import dataclasses
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from mario_ppo.base import randomness
from mario_ppo.base.batch import Array, Arrays, BatchEnv, Episode, Task
from mario_ppo.base.files import Json
from mario_ppo.base.heartbeat import heartbeat
from mario_ppo.evaluation.settings import (
    IDLE_FRAMES,
    SOLVED_EPISODES,
    SOLVED_RATES,
    STICKINESS,
    EvaluationSettings,
    MarkedMode,
)
from mario_ppo.evaluation.tracing import Trace, Traced, TracedEpisode
from mario_ppo.game.environment import MarioEpisode, MarioTask
from mario_ppo.game.stages import Stage
from mario_ppo.game.starts import StageStarts
from mario_ppo.kernels.network import Choice, Chooser
from mario_ppo.workers.pool import Pool

EPISODES_AT_ONCE = 100
_Z_95 = 1.96  # 95% of a normal distribution lies within this many standard deviations
_LONGEST_LIFE = 20_000  # frames; the game's own clock ends a life well before


@dataclass(frozen=True)
class Played:
    """How one episode of Mario ended."""

    outcome: str
    cause: str | None
    x: int
    frames: int
    score: int
    coins: int
    share: float
    """Of the level's length, that Mario reached."""

    level: str
    trace: Trace | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(cls, episode: MarioEpisode) -> "Played":
        figures = episode.x, episode.frames, episode.score, episode.coins, episode.share
        trace = episode.trace if isinstance(episode, TracedEpisode) else None
        return cls(str(episode.outcome), episode.cause, *figures, str(episode.stage), trace)


@dataclass(frozen=True)
class Score:
    stage: str
    mode: MarkedMode
    episodes: int
    clear_rate: float
    mean_x: float
    mean_steps: float
    mean_return: float
    helped_by_ram: bool = False
    mean_share: float = 0.0
    mean_frames: float = 0.0
    mean_score: float = 0.0
    played: tuple[Played, ...] = field(default=(), repr=False)

    def to_json(self) -> Json:
        played = [{name: value for name, value in vars(each).items() if name != "trace"} for each in self.played]
        return vars(self) | {"clear_interval": self.clear_interval, "played": played}

    @property
    def is_of_set(self) -> bool:
        return len({each.level for each in self.played}) > 1

    @property
    def clear_interval(self) -> tuple[float, float]:
        """The 95% interval of `clear_rate`. A greedy episode has no chance in it, so one level's rate is exact."""
        if self.mode == "greedy" and not self.is_of_set:
            return self.clear_rate, self.clear_rate
        return wilson_interval(round(self.clear_rate * self.episodes), self.episodes)


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The 95% interval for a rate (Wilson, 1927). Unlike the usual one, it is sound near 0% and 100%."""
    centre = successes + _Z_95**2 / 2
    spread = _Z_95 * math.sqrt(successes * (trials - successes) / trials + _Z_95**2 / 4)
    return max((centre - spread) / (trials + _Z_95**2), 0.0), min((centre + spread) / (trials + _Z_95**2), 1.0)


def is_solved(scores: Sequence[Score]) -> bool | None:
    """Whether these scores meet the definition of solved. None for a set, or if too little was played to tell."""
    judged = [score for score in scores if score.mode in SOLVED_RATES and score.episodes >= SOLVED_EPISODES]
    if {score.mode for score in judged} != set(SOLVED_RATES) or any(score.is_of_set for score in scores):
        return None
    marks = SOLVED_RATES.items()
    return all(s.clear_rate >= rate and not s.helped_by_ram for mode, rate in marks for s in judged if s.mode == mode)


def summarise(stage: str, mode: MarkedMode, episodes: Sequence[Episode], helped_by_ram: bool = False) -> Score:
    played = tuple(Played.of(episode) for episode in episodes if isinstance(episode, MarioEpisode))
    figures = ("x", "share", "frames", "score")  # which another game lacks
    return Score(
        stage,
        mode,
        len(episodes),
        clear_rate=fmean(episode.cleared for episode in episodes),
        mean_steps=fmean(episode.steps for episode in episodes),
        mean_return=fmean(episode.reward for episode in episodes),
        helped_by_ram=helped_by_ram,
        played=played,
        **{f"mean_{name}": fmean([getattr(each, name) for each in played] or [0]) for name in figures},
    )


def scoring_task(
    task: MarioTask, stage: Stage, mode: MarkedMode, limits: EvaluationSettings | None = None
) -> MarioTask:
    """An episode runs until the game ends it. With `limits` a stall fails it sooner, which saves time."""
    game = dataclasses.replace(
        task.game.playing(stage),
        frame_rule=0,
        idle_frames=0 if mode == "greedy" else IDLE_FRAMES,
        sticky=STICKINESS if mode == "sticky" else 0.0,
        varied_starts=float(mode == "unaided"),
        unaided_starts=1.0,
        stall_steps=task.game.stall_steps if limits else 0,
        max_episode_steps=limits.eval_max_steps if limits else _LONGEST_LIFE // task.game.frame_skip,
    )
    max_repeats = limits.eval_max_repeats if limits else 0
    starts = task.starts or StageStarts(game, is_shuffled=mode == "shuffled")
    return dataclasses.replace(task, game=game, max_repeats=max_repeats, starts=starts, first_member=0)


class Player:
    """Chooses the actions for one episode in each slot, from the observations alone."""

    def __init__(self, policy: Chooser, mode: MarkedMode, seed: int, count: int) -> None:
        self._policy, self._greedy = policy.quickest(), mode == "greedy"
        self._keys = np.array([randomness.key(seed, "actions", slot) for slot in range(count)], np.uint64)
        self._memory = None if (blank := policy.blank_memory(count)) is None else np.asarray(blank)
        self._step = 0

    def act(self, observations: Arrays, slots: Array) -> Choice:
        self._step += 1
        size, noise = self._policy.spec.noise_size, None
        if not self._greedy:
            noise = randomness.uniform(self._keys[slots, None], self._step * size + np.arange(size)).astype(np.float32)
        rows = slice(None) if len(slots) == len(self._keys) else slots  # a slice spares a copy of every picture
        seen = {name: array[rows] for name, array in observations.items()}
        choice = self._policy.choose(seen, noise, None if self._memory is None else self._memory[rows])
        if self._memory is not None:
            self._memory[rows] = choice.memory
        return choice


def play_out(
    env: Pool | BatchEnv,
    player: Player,
    on_decision: Callable[[Choice], None] | None = None,
    slots: Array | None = None,
) -> list[Episode]:
    """One episode in each slot, or in each of `slots`."""
    active = np.zeros(len(next(iter(env.observations.values()))), bool)
    active[slice(None) if slots is None else slots] = True
    episodes: list[Episode] = []
    while active.any():
        choice = player.act(env.observations, np.flatnonzero(active))
        if on_decision:
            on_decision(choice)
        actions = np.zeros((len(active), *choice.actions.shape[1:]), choice.actions.dtype)
        actions[active] = choice.actions
        for episode in env.step(actions, active).episodes:
            active[episode.slot] = False
            episodes.append(episode)
        heartbeat()
    return sorted(episodes, key=lambda episode: episode.slot)


def batch_seed(seed: int, mode: MarkedMode, first_episode: int) -> int:
    """Scoring has random streams of its own, so no scored episode shares a random number with a training one."""
    return randomness.key(seed, "scoring", mode, first_episode)


def play_episodes(
    policy: Chooser,
    task: Task,
    mode: MarkedMode,
    numbers: range,
    seed: int,
    workers: int = 0,
    deadline: float = math.inf,
    traced: bool = False,
) -> list[Episode]:
    """Raises TimeoutError if they have not ended by `deadline`, which is on the wall clock."""

    def check_time(*_: object) -> None:
        if time.time() > deadline:
            raise TimeoutError

    episodes: list[Episode] = []
    at_once = 1 if task.spec.one_per_process else EPISODES_AT_ONCE
    for first in numbers[::at_once]:
        count, key = min(at_once, numbers.stop - first), batch_seed(seed, mode, first)
        batch = task
        if isinstance(task, MarioTask):
            in_turn = dataclasses.replace(task, first_member=first)
            batch = Traced(in_turn) if traced else in_turn
        with Pool(batch, count, key, workers if count > 1 else 0) as pool:
            pool.load()
            episodes += play_out(pool, Player(policy, mode, key, count), check_time)
    return episodes
