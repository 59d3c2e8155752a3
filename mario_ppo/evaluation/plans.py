"""Which episodes the evaluator plays. It spends little on a policy that is far from the marks."""

import contextlib
import dataclasses
import functools
import math
import time
from dataclasses import dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING, Protocol, get_args

from mario_ppo.base.batch import Episode, Task
from mario_ppo.evaluation.recording import record_episode
from mario_ppo.evaluation.scoring import Score, play_episodes, scoring_task, summarise
from mario_ppo.evaluation.settings import MODES, SOLVED_EPISODES, EvaluationSettings, MarkedMode
from mario_ppo.game.environment import MarioEpisode, MarioTask
from mario_ppo.game.replay import Replay
from mario_ppo.game.stages import Stage
from mario_ppo.kernels.layers import at_once
from mario_ppo.kernels.network import Chooser

if TYPE_CHECKING:
    from mario_ppo.other_games.environment import OtherTask

_GLANCE = 8  # episodes
_HELD_OUT_EPISODES = 16
_MARKED: tuple[MarkedMode, ...] = get_args(MarkedMode)  # in the order in which they are played


@dataclass(frozen=True)
class Evaluation:
    scores: list[Score]
    """One for each mode that was played, over all stages."""

    met_marks: bool
    rank: list[float]
    """Higher is better."""

    description: str
    stage_scores: list[Score] = field(default_factory=list)
    greedy_ended_at: float = 0.0
    """When the greedy episode ended, by the wall clock. The rounds that follow it may take long."""

    greedy_replay: Replay | None = None
    held_out: list[Score] = field(default_factory=list)
    """For stages that the run does not train on. They count towards nothing above."""

    version: int = 0
    cpu_seconds: float = 0.0

    def figures(self) -> dict[str, float]:
        """By their columns in eval.csv."""
        figures = "episodes", "clear_rate", "mean_x", "mean_return"
        found = {f"{score.mode}_{figure}": getattr(score, figure) for score in self.scores for figure in figures}
        for score in (score for score in self.scores if score.mode == "greedy" and score.played):
            found |= {"greedy_mean_frames": score.mean_frames, "greedy_mean_score": score.mean_score}
        for figure in ("clear_rate", "mean_x") if self.held_out else ():
            found[f"held_out_{figure}"] = fmean(getattr(score, figure) for score in self.held_out)
        return {"cpu_seconds": self.cpu_seconds} | found


@dataclass(frozen=True)
class Terms:
    """How far an evaluation may go."""

    every_mode: bool = False
    """Whether even a policy that has fallen short plays a few episodes in each mode."""

    deadline: float = math.inf
    """On the wall clock. The evaluation then goes by the rounds that it has finished."""

    to_beat: float = -math.inf
    """A policy plays more than its first round, and so can meet the marks, only if its goal's figure is higher."""


class EvaluationPlan(Protocol):
    @property
    def task(self) -> Task: ...

    def evaluate(self, policy: Chooser, seed: int, terms: Terms) -> Evaluation | None:
        """None if not one round was finished in time."""


@dataclass(frozen=True)
class MarioPlan:
    task: MarioTask
    settings: EvaluationSettings
    with_replay: bool = False
    held_out: tuple[Stage, ...] = ()
    threads: int = 1
    """They share each round's episodes."""

    def evaluate(self, policy: Chooser, seed: int, terms: Terms) -> Evaluation | None:
        stages, modes = self.task.game.played_stages, [mode for mode in _MARKED if mode in MODES or self._mark(mode)]
        play = functools.partial(self._play, policy, seed, terms.deadline)
        played: dict[MarkedMode, list[list[Episode]]] = {}

        def play_round(mode: MarkedMode, total: int) -> list[Score]:
            """A round is played in every stage or in none, so that all stages count equally."""
            pairs = zip(stages, played.get(mode, [[]] * len(stages)), strict=True)
            played[mode] = [done + play(self.task, stage, mode, range(len(done), total)) for stage, done in pairs]
            return by_stage(mode)

        def by_stage(mode: MarkedMode) -> list[Score]:
            return [summarise(str(stage), mode, own) for stage, own in zip(stages, played[mode], strict=True)]

        met_marks, reached, held_out = False, modes[0], []
        with contextlib.suppress(TimeoutError):
            play_round("greedy", 1)
            greedy_ended_at, figure = time.time(), _goal_figure(self.task, played["greedy"])
            for mode, total in ((each, total) for each in modes for total in self._rounds(each)):
                scores, reached = play_round(mode, total), mode
                if not all(map(self._may_reach_mark, scores)) or (mode != "greedy" and figure <= terms.to_beat):
                    break
            else:
                met_marks = True
            wanted = modes if terms.every_mode else modes[:2] if self.held_out else ()  # to set beside the held out
            for mode in wanted[len(played) :]:
                play_round(mode, _GLANCE)
            held_out = [self._sample(policy, seed, terms, stage) for stage in self.held_out]
        if not played:
            return None
        scores = [summarise("all", mode, [each for own in played[mode] for each in own]) for mode in played]
        goal, replay = self.task.reward.goal, self._replay(policy, seed)
        rank = [float(met_marks), *[figure * met_marks] * (goal != "clear"), *_standing(scores, reached)]
        reaching = {"speed": f" in {-figure:.0f} frames", "score": f" with {figure:.0f} points"}.get(goal, "")
        description = _describe(by_stage("greedy"), reaching, scores[1:], held_out)
        stage_scores = [score for mode in played for score in by_stage(mode)]
        return Evaluation(scores, met_marks, rank, description, stage_scores, greedy_ended_at, replay, held_out)

    def _play(
        self,
        policy: Chooser,
        seed: int,
        deadline: float,
        task: MarioTask,
        stage: Stage,
        mode: MarkedMode,
        numbers: range,
    ) -> list[Episode]:
        scored = scoring_task(task, stage, mode, self.settings)
        size = max(math.ceil(len(numbers) / self.threads), _GLANCE)
        shares = [numbers[first : first + size] for first in range(0, len(numbers) or 1, size)]
        found = at_once(lambda share: play_episodes(policy, scored, mode, share, seed, deadline=deadline), shares)
        return [episode for share in found for episode in share]

    def _sample(self, policy: Chooser, seed: int, terms: Terms, stage: Stage) -> Score:
        """A figure to be watched, which decides no mark."""
        numbers = range(self.settings.eval_episodes if stage.is_set else _HELD_OUT_EPISODES)
        task = dataclasses.replace(self.task, starts=None)
        return summarise(
            str(stage), "sampled", self._play(policy, seed, terms.deadline, task, stage, "sampled", numbers)
        )

    def _replay(self, policy: Chooser, seed: int) -> Replay | None:
        if not self.with_replay:
            return None
        greedy = scoring_task(self.task, self.task.game.played_stages[0], "greedy", self.settings)
        return record_episode(policy, greedy, "greedy", seed).replay

    def _rounds(self, mode: MarkedMode) -> list[int]:
        """The episodes played after each round. The first round that falls short is the last.

        There are few rounds, since an episode among a hundred costs half as much as one among ten.
        """
        most = self.settings.eval_episodes
        return {"greedy": [1], "sampled": [_GLANCE, 40, most], "sticky": [SOLVED_EPISODES]}.get(mode, [most])

    def _mark(self, mode: MarkedMode) -> float:
        return 1 if mode == "greedy" else float(getattr(self.settings, f"{mode}_mark"))

    def _may_reach_mark(self, score: Score) -> bool:
        """Whether the rate is within a standard error of the mark. The last round must reach the mark itself."""
        mark, is_last = self._mark(score.mode), score.episodes == self._rounds(score.mode)[-1]
        return score.clear_rate >= mark - (0 if is_last else math.sqrt(mark * (1 - mark) / score.episodes)) - 1e-9


class SetPlan(MarioPlan):
    """A set of generated levels has no marks, since it is there to be learned from and not to be solved."""

    def evaluate(self, policy: Chooser, seed: int, terms: Terms) -> Evaluation | None:
        try:
            score, *held_out = (
                self._sample(policy, seed, terms, s) for s in (*self.task.game.played_stages, *self.held_out)
            )
        except TimeoutError:
            return None
        description = ", ".join([f"sampled {score.clear_rate:.0%}", *_about_held_out(held_out)])
        rank = [0.0, score.clear_rate, score.mean_return]
        return Evaluation([score], False, rank, description, [score], 0.0, self._replay(policy, seed), held_out)


def _goal_figure(task: MarioTask, greedy: list[list[Episode]]) -> float:
    """Higher is better."""
    episodes = [episode for own in greedy for episode in own if isinstance(episode, MarioEpisode)]
    return fmean({"speed": -each.frames, "score": each.score, "clear": 0}[task.reward.goal] for each in episodes)


def _standing(scores: list[Score], reached: MarkedMode) -> list[float]:
    """Ranks a policy by the last mode that it reached. Each rate is charged two failures, to discount luck."""
    cautious = {score.mode: score.clear_rate * score.episodes / (score.episodes + 2) for score in scores}
    mode = "sampled" if reached == "greedy" else reached
    rate = _MARKED.index(mode) - 1 + cautious.get(mode, 0)
    return [scores[0].clear_rate, rate, scores[0].mean_return]


def _describe(greedy: list[Score], reaching: str, others: list[Score], held_out: list[Score]) -> str:
    if len(greedy) > 1:
        first = f"greedy clears {sum(score.clear_rate for score in greedy):.0f} of {len(greedy)} stages"
    else:
        first = f"greedy clears{reaching}" if greedy[0].clear_rate else f"greedy ends at x={greedy[0].mean_x:.0f}"
    return ", ".join([first, *(f"{score.mode} {score.clear_rate:.0%}" for score in others), *_about_held_out(held_out)])


def _about_held_out(scores: list[Score]) -> list[str]:
    return [f"held out {fmean(score.clear_rate for score in scores):.0%}"] if scores else []


@dataclass(frozen=True)
class ReturnPlan:
    """For other games, which go by their mean return."""

    task: "OtherTask"
    settings: EvaluationSettings

    def evaluate(self, policy: Chooser, seed: int, terms: Terms) -> Evaluation | None:
        task, target = (
            dataclasses.replace(self.task, max_episode_steps=self.settings.eval_max_steps),
            self.task.target_return,
        )
        episodes: list[Episode] = []
        met_mark = False
        with contextlib.suppress(TimeoutError):
            for total in _GLANCE, self.settings.eval_episodes:
                episodes += play_episodes(
                    policy, task, "greedy", range(len(episodes), total), seed, deadline=terms.deadline
                )
                # Where steps cost, an episode that we cut short has a better return than it would have had.
                is_fair = not any(episode.cut_short for episode in episodes)
                if (
                    target is None
                    or not (is_fair and terms.to_beat < 0)
                    or fmean(episode.reward for episode in episodes) < target
                ):
                    break
            else:
                met_mark = True
        if not episodes:
            return None
        score, cut = summarise(task.game.env, "greedy", episodes), sum(episode.cut_short for episode in episodes)
        description = f"greedy return {score.mean_return:.1f}" + f" ({cut} cut short by eval_max_steps)" * bool(cut)
        return Evaluation([score], met_mark, [met_mark, score.mean_return], description)
