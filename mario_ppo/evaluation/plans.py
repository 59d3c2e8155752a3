"""Which episodes the evaluator plays. It spends little on a policy that is far from the marks."""

import dataclasses
import math
import time
from dataclasses import dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING, Protocol

from mario_ppo.base.batch import Episode, Task
from mario_ppo.evaluation.recording import record_episode
from mario_ppo.evaluation.scoring import Score, play_episodes, scoring_task, summarise
from mario_ppo.evaluation.settings import ALL_MODES, MODES, SOLVED_EPISODES, EvaluationSettings, Mode
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.replay import Replay
from mario_ppo.game.stages import Stage
from mario_ppo.learning.networks.policy import Policy

if TYPE_CHECKING:
    from mario_ppo.other_games.environment import OtherTask

_GLANCE = 8  # episodes
_HELD_OUT_EPISODES = 16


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
        for figure in ("clear_rate", "mean_x") if self.held_out else ():
            found[f"held_out_{figure}"] = fmean(getattr(score, figure) for score in self.held_out)
        return {"cpu_seconds": self.cpu_seconds} | found


class EvaluationPlan(Protocol):
    @property
    def task(self) -> Task: ...

    @property
    def sharpness(self) -> float: ...

    def evaluate(self, policy: Policy, seed: int, every_mode: bool) -> Evaluation: ...


@dataclass(frozen=True)
class MarioPlan:
    task: MarioTask
    settings: EvaluationSettings
    with_replay: bool = False
    held_out: tuple[Stage, ...] = ()

    @property
    def sharpness(self) -> float:
        return self.settings.eval_sharpness

    def evaluate(self, policy: Policy, seed: int, every_mode: bool) -> Evaluation:
        stages = self.task.game.played_stages
        modes = ALL_MODES if self.settings.shuffled_mark else MODES
        played: dict[Mode, dict[Stage, list[Episode]]] = {mode: {stage: [] for stage in stages} for mode in modes}

        def play_up_to(total: int, mode: Mode, stage: Stage) -> Score:
            episodes, task = played[mode][stage], scoring_task(self.task, stage, mode, self.settings)
            episodes += play_episodes(policy, task, mode, range(len(episodes), total), seed)
            return summarise(str(stage), mode, episodes)

        greedy = [play_up_to(1, "greedy", stage) for stage in stages]
        greedy_ended_at = time.time()
        rounds = ((total, mode, stage) for mode in modes for total in self._rounds(mode) for stage in stages)
        met_marks = all(self._may_reach_mark(play_up_to(*each)) for each in rounds)
        reached = [mode for mode in modes if any(played[mode].values())][-1]
        by_stage = [
            play_up_to(0 if episodes else _GLANCE, mode, stage)
            for mode in modes
            for stage, episodes in played[mode].items()
            if episodes or every_mode
        ]
        pooled = {mode: [episode for episodes in played[mode].values() for episode in episodes] for mode in modes}
        scores = [summarise("all", mode, episodes) for mode, episodes in pooled.items() if episodes]
        replay = None
        if self.with_replay:
            replay = record_episode(
                policy, scoring_task(self.task, stages[0], "greedy", self.settings), "greedy", seed
            ).replay
        rank = [float(met_marks), *_standing(scores, reached)]
        held_out = [self._glance_at(stage, policy, seed) for stage in self.held_out]
        description = _describe(greedy, scores[1:], held_out)
        return Evaluation(scores, met_marks, rank, description, by_stage, greedy_ended_at, replay, held_out)

    def _glance_at(self, stage: Stage, policy: Policy, seed: int) -> Score:
        task = dataclasses.replace(scoring_task(self.task, stage, "sampled", self.settings), head_starts=())
        return summarise(str(stage), "sampled", play_episodes(policy, task, "sampled", range(_HELD_OUT_EPISODES), seed))

    def _rounds(self, mode: Mode) -> list[int]:
        """The episodes played after each round. The first round that falls short is the last."""
        most = self.settings.eval_episodes
        sampled = [_GLANCE, 24, 56, SOLVED_EPISODES, (SOLVED_EPISODES + most) // 2, most]
        return {"greedy": [1], "sampled": sampled, "sticky": [24, SOLVED_EPISODES], "shuffled": sampled[1:]}[mode]

    def _may_reach_mark(self, score: Score) -> bool:
        """Whether the rate is within a standard error of the mark. The last round must reach the mark itself."""
        mark: float = 1 if score.mode == "greedy" else getattr(self.settings, f"{score.mode}_mark")
        is_last = score.episodes == self._rounds(score.mode)[-1]
        return score.clear_rate >= mark - (0 if is_last else math.sqrt(mark * (1 - mark) / score.episodes)) - 1e-9


def _standing(scores: list[Score], reached: Mode) -> list[float]:
    """Ranks a policy by the last mode that it reached. Each rate is charged two failures, to discount luck."""
    cautious = {score.mode: score.clear_rate * score.episodes / (score.episodes + 2) for score in scores}
    mode = "sampled" if reached == "greedy" else reached
    rate = ALL_MODES.index(mode) - 1 + cautious.get(mode, 0)
    return [scores[0].clear_rate, rate, scores[0].mean_return]


def _describe(greedy: list[Score], others: list[Score], held_out: list[Score]) -> str:
    if len(greedy) > 1:
        first = f"greedy clears {sum(score.clear_rate for score in greedy):.0f} of {len(greedy)} stages"
    else:
        first = "greedy clears" if greedy[0].clear_rate else f"greedy ends at x={greedy[0].mean_x:.0f}"
    last = [f"held out {fmean(score.clear_rate for score in held_out):.0%}"] if held_out else []
    return ", ".join([first, *(f"{score.mode} {score.clear_rate:.0%}" for score in others), *last])


@dataclass(frozen=True)
class ReturnPlan:
    """For other games, which go by their mean return."""

    task: "OtherTask"
    settings: EvaluationSettings
    sharpness: float = 1.0

    def evaluate(self, policy: Policy, seed: int, every_mode: bool) -> Evaluation:
        task, target = (
            dataclasses.replace(self.task, max_episode_steps=self.settings.eval_max_steps),
            self.task.target_return,
        )
        episodes: list[Episode] = []
        for total in _GLANCE, self.settings.eval_episodes:
            episodes += play_episodes(policy, task, "greedy", range(len(episodes), total), seed)
            score = summarise(task.game.env, "greedy", episodes)
            if not (met_mark := target is not None and score.mean_return >= target):
                break
        return Evaluation([score], met_mark, [met_mark, score.mean_return], f"greedy return {score.mean_return:.1f}")
