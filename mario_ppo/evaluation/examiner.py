"""The evaluator's side: scores the shared weights, spending little on a policy that is far from the marks."""

import math
import time
from dataclasses import dataclass
from statistics import fmean

import torch

from mario_ppo import randomness
from mario_ppo.batch import Episode, Json
from mario_ppo.evaluation.recording import record_episode
from mario_ppo.evaluation.scoring import Score, play_episodes, scoring_task, summarise
from mario_ppo.evaluation.settings import MODES, EvaluationSettings, Mode
from mario_ppo.evaluation.weights import SharedWeights
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.replay import Replay
from mario_ppo.game.stages import Stage
from mario_ppo.learning.policy import make_policy
from mario_ppo.learning.settings import NetworkSettings

_ROUNDS = (8, 40, 100)  # episodes played so far, after each round but the last


@dataclass(frozen=True)
class Evaluation:
    version: int
    scores: list[Score]
    solved: bool
    cpu_seconds: float
    greedy_replay: Replay | None

    def mean(self, mode: Mode, figure: str) -> float:
        return fmean(getattr(score, figure) for score in self.scores if score.mode == mode)

    def row(self) -> Json:
        figures = "episodes", "clear_rate", "mean_x", "mean_return"
        means = {f"{mode}_{figure}": self.mean(mode, figure) for mode in MODES for figure in figures}
        return {"solved": self.solved, "cpu_seconds": self.cpu_seconds} | means

    def rank(self) -> list[float]:
        """Higher is better. Each rate is charged two extra failures, so a few lucky episodes count for less."""
        cautious = fmean(score.clear_rate * score.episodes / (score.episodes + 2) for score in self.scores)
        return [float(self.solved), cautious, self.mean("sampled", "mean_return")]

    def describe(self) -> str:
        return ", ".join(f"{mode} {self.mean(mode, 'clear_rate'):.0%}" for mode in MODES)


class Examiner:
    def __init__(
        self,
        task: MarioTask,
        network: NetworkSettings,
        settings: EvaluationSettings,
        seed: int,
        weights: SharedWeights,
        own_process: bool,
    ) -> None:
        if own_process:
            torch.set_num_threads(1)
        self._task, self._settings, self._seed, self._weights = task, settings, seed, weights
        self._policy = make_policy(task.spec, network, seed)
        self._marks: dict[Mode, float] = {"sampled": settings.sampled_mark, "sticky": settings.sticky_mark}
        self._charged = 0.0 if own_process else None

    def evaluate(self, with_replay: bool) -> Evaluation:
        started = time.process_time() if self._charged is None else self._charged  # the first pays for the start-up
        version, weights = self._weights.read()
        self._policy.load_weights(weights)
        seed = randomness.key(self._seed, "selection", version)
        stages = self._task.game.played_stages
        played: dict[tuple[Stage, Mode], list[Episode]] = {(stage, mode): [] for stage in stages for mode in MODES}

        for total in (*_ROUNDS, self._settings.eval_episodes):
            for (stage, mode), episodes in played.items():
                task = scoring_task(self._task, stage, mode, self._settings)
                numbers = range(len(episodes), 1 if mode == "greedy" else total)
                episodes += play_episodes(self._policy, task, mode, numbers, seed)
            scores = [summarise(str(stage), mode, episodes) for (stage, mode), episodes in played.items()]
            if not (promising := all(map(self._may_reach_mark, scores))):
                break

        greedy = scoring_task(self._task, stages[0], "greedy", self._settings)
        replay = record_episode(self._policy, greedy, "greedy", seed).replay if with_replay else None
        now = time.process_time()
        self._charged = None if self._charged is None else now
        return Evaluation(version, scores, promising, now - started, replay)

    def _may_reach_mark(self, score: Score) -> bool:
        """Within a standard error of the mark while more episodes may follow, and at it in the end."""
        mark = self._marks.get(score.mode, 1.0)
        slack = math.sqrt(mark * (1 - mark) / score.episodes) if score.episodes < self._settings.eval_episodes else 0
        return score.clear_rate >= mark - slack - 1e-9
