"""The evaluator's side: scores the shared weights, spending little on a policy that is far from the marks."""

import math
import time
from dataclasses import dataclass

import torch

from mario_ppo import randomness
from mario_ppo.batch import Episode, Json
from mario_ppo.evaluation.recording import record_episode
from mario_ppo.evaluation.scoring import Score, play_episodes, scoring_task, summarise
from mario_ppo.evaluation.settings import MODES, SOLVED_EPISODES, EvaluationSettings, Mode
from mario_ppo.evaluation.weights import SharedWeights
from mario_ppo.game.environment import MarioTask
from mario_ppo.game.replay import Replay
from mario_ppo.learning.policy import make_policy
from mario_ppo.learning.settings import NetworkSettings

_GLANCE = 8  # episodes


@dataclass(frozen=True)
class Evaluation:
    version: int
    scores: list[Score]
    solved: bool
    cpu_seconds: float
    greedy_ended_at: float
    """By the wall clock, since the rounds that follow a greedy clear may take long."""

    greedy_replay: Replay | None

    def row(self) -> Json:
        figures = "episodes", "clear_rate", "mean_x", "mean_return"
        found = {f"{score.mode}_{figure}": getattr(score, figure) for score in self.scores for figure in figures}
        return {"solved": self.solved, "cpu_seconds": self.cpu_seconds} | found

    def rank(self) -> list[float]:
        """Higher is better. A rate is charged two extra failures, so a few lucky episodes count for less."""
        cautious = {score.mode: score.clear_rate * score.episodes / (score.episodes + 2) for score in self.scores}
        return [float(self.solved), cautious["greedy"] + cautious.get("sampled", 0), self.scores[0].mean_return]

    def describe(self) -> str:
        greedy, *others = self.scores
        first = "greedy clears" if greedy.clear_rate else f"greedy ends at x={greedy.mean_x:.0f}"
        return ", ".join([first, *(f"{score.mode} {score.clear_rate:.0%}" for score in others)])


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
        self._marks: dict[Mode, float] = {"greedy": 1, "sampled": settings.sampled_mark, "sticky": settings.sticky_mark}
        # For each mode, the episodes played after each round. The first round that falls short is the last.
        self._rounds: dict[Mode, list[int]] = {
            "greedy": [1],
            "sampled": [
                _GLANCE,
                24,
                56,
                SOLVED_EPISODES,
                (SOLVED_EPISODES + settings.eval_episodes) // 2,
                settings.eval_episodes,
            ],
            "sticky": [24, SOLVED_EPISODES],
        }
        self._charged = 0.0 if own_process else None

    def evaluate(self, every_mode: bool, with_replay: bool) -> Evaluation:
        started = time.process_time() if self._charged is None else self._charged  # the first pays for the start-up
        version, weights = self._weights.read()
        self._policy.load_weights(weights)
        seed, stage = randomness.key(self._seed, "selection", version), self._task.game.played_stages[0]
        tasks = {mode: scoring_task(self._task, stage, mode, self._settings) for mode in MODES}
        played: dict[Mode, list[Episode]] = {mode: [] for mode in MODES}

        def play_up_to(mode: Mode, total: int) -> Score:
            played[mode] += play_episodes(self._policy, tasks[mode], mode, range(len(played[mode]), total), seed)
            return summarise(str(stage), mode, played[mode])

        play_up_to("greedy", 1)
        greedy_ended_at = time.time()
        solved = all(self._may_reach_mark(play_up_to(mode, total)) for mode in MODES for total in self._rounds[mode])
        scores = [play_up_to(mode, 0 if played[mode] else _GLANCE) for mode in MODES if played[mode] or every_mode]
        replay = record_episode(self._policy, tasks["greedy"], "greedy", seed).replay if with_replay else None

        now = time.process_time()
        self._charged = None if self._charged is None else now
        return Evaluation(version, scores, solved, now - started, greedy_ended_at, replay)

    def _may_reach_mark(self, score: Score) -> bool:
        """Within a standard error of the mark while more rounds follow, and at it in the end."""
        mark, is_last = self._marks[score.mode], score.episodes == self._rounds[score.mode][-1]
        return score.clear_rate >= mark - (0 if is_last else math.sqrt(mark * (1 - mark) / score.episodes)) - 1e-9
