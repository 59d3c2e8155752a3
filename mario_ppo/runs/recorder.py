"""Writes down a run as it goes: rows, checkpoints and the summary."""

import contextlib
import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass

from mario_ppo.batch import Arrays, Episode, Json
from mario_ppo.files import write_atomically
from mario_ppo.runs import metrics
from mario_ppo.runs.board import Board
from mario_ppo.runs.checkpoint import Checkpoint, DamagedCheckpoint, read_checkpoint, sha256
from mario_ppo.runs.clock import Clock
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.settings import RunSettings
from mario_ppo.runs.table import Table


@dataclass
class Progress:
    update: int = 0
    steps: int = 0
    seconds: float = 0.0
    met_marks: bool = False
    solved: bool = False
    """It met the marks with no help from RAM."""

    guide_used: bool = False
    search_steps: int = 0
    first_greedy_clear_seconds: float | None = None
    evaluated_update: int = 0


class Recorder:
    """Holds the state after the last whole update, so that a run can be saved at any moment."""

    def __init__(
        self, folder: RunFolder, settings: RunSettings, start: Checkpoint, clock: Clock, many_stages: bool = False
    ) -> None:
        self.progress = Progress(**start.progress)
        self.folder, self._settings, self._clock = folder, settings, clock
        self._last_good = dataclasses.replace(start, progress=vars(self.progress))
        self._earlier_seconds = self._saved_seconds = self.progress.seconds
        self._best_rank = self._stored_best_rank()

        folder.remove_partial_files()
        if not folder.resumable():
            folder.write_latest(self._last_good)  # first of all, so that a folder in use can always resume
        unwritten = (start.training or {}).get("unwritten_rows", {})

        def table(name: str, columns: Sequence[str], update: int) -> Table:
            return Table(getattr(folder, name), columns, update, unwritten.get(name, []))

        self._tables = {
            "metrics": table("metrics", metrics.METRICS, self.progress.update),
            "evaluations": table("evaluations", metrics.EVALUATIONS, self.progress.evaluated_update),
            "episodes": table("episodes", metrics.EPISODES, self.progress.update),
        }
        if many_stages:
            self._tables["stage_scores"] = table("stage_scores", metrics.STAGE_SCORES, self.progress.evaluated_update)
        self._boards = [
            Board(place, {"train": self._tables["metrics"].rows(), "eval": self._tables["evaluations"].rows()})
            for place in (folder.tensorboard, *folder.extra_board(settings.log_path))
        ]

    @property
    def seconds(self) -> float:
        return self._earlier_seconds + self._clock.seconds

    @property
    def weights(self) -> Arrays:
        return self._last_good.weights

    def record_update(
        self, steps: int, measures: Json, episodes: Sequence[Episode], weights: Arrays, state: Json
    ) -> Json:
        progress, now = self.progress, self.seconds
        steps += measures["search_steps"] - progress.search_steps
        progress.search_steps, progress.guide_used = measures["search_steps"], bool(measures["guided_stages"])
        rate = steps / max(now - progress.seconds, 1e-6)
        progress.update, progress.steps, progress.seconds = progress.update + 1, progress.steps + steps, now
        self._last_good = dataclasses.replace(self._last_good, weights=weights, training=state)

        row = {"update": progress.update, "steps": progress.steps, "seconds": now, "steps_per_second": rate}
        row |= measures | metrics.episode_measures(episodes)
        self._tables["metrics"].widen(row)  # for the options that measure something of their own
        self._tables["metrics"].append([row])
        self._tables["episodes"].append(metrics.episode_row(episode, progress.update) for episode in episodes)
        self._flush("train", row)

        settings = self._settings
        if settings.save_interval and progress.update % settings.save_interval == 0:
            self.folder.write_numbered(self._checkpoint(), settings.keep_checkpoints)
        next_chance = now + steps / rate
        if next_chance - self._saved_seconds >= settings.save_seconds:
            self.save()
        return row

    def record_stage_scores(self, rows: Sequence[Json]) -> None:
        if table := self._tables.get("stage_scores"):
            table.append(row | metrics.stage_cells(row["stage"]) for row in rows)

    def record_evaluation(self, row: Json, rank: Sequence[float], weights: Arrays, greedy_age: float = 0) -> bool:
        """`greedy_age` is the seconds since the greedy episode ended. Gives whether these weights are the new best."""
        progress = self.progress
        row = row | {"seconds": self.seconds}
        is_best = self._best_rank is None or list(rank) > self._best_rank
        if is_best:
            when = {name: row[name] for name in ("update", "steps", "seconds")}
            about = self._last_good.about | {"score": row, "rank": list(rank), "guide_used": progress.guide_used}
            best = Checkpoint(self._last_good.settings, weights, when, about)
            for path in (self.folder.best, *self.folder.extra_best(self._settings.saved_path, best.settings)):
                write_atomically(path, best.to_bytes(), sync=True)
            self._best_rank = list(rank)

        progress.evaluated_update = row["update"]
        progress.met_marks |= row["met_marks"]
        progress.solved |= row["solved"]
        if row.get("greedy_clear_rate") == 1 and progress.first_greedy_clear_seconds is None:
            progress.first_greedy_clear_seconds = row["seconds"] - greedy_age
        self._tables["evaluations"].append([row])
        self._flush("eval", row)
        return is_best

    def save(self) -> None:
        self.folder.write_latest(self._checkpoint())
        self._saved_seconds = self.seconds

    def finish(self, ended: str, facts: Json) -> Json:
        self.progress.seconds = self.seconds
        self.save()
        summary = {"ended": ended, **vars(self.progress), "weights_sha256": sha256(self.weights), **facts}
        summary["versions"] = self._last_good.about["versions"]
        write_atomically(self.folder.summary, (json.dumps(summary, indent=2) + "\n").encode())
        return summary

    def _flush(self, group: str, row: Json) -> None:
        for table in self._tables.values():
            table.flush()
        for board in self._boards:
            board.add(group, row)

    def _checkpoint(self) -> Checkpoint:
        for table in self._tables.values():
            with contextlib.suppress(OSError):  # rows that cannot be written go into the checkpoint
                table.flush()
            table.sync()
        unwritten = {name: table.unwritten for name, table in self._tables.items()}
        training = (self._last_good.training or {}) | {"unwritten_rows": unwritten}
        return dataclasses.replace(self._last_good, progress=vars(self.progress), training=training)

    def _stored_best_rank(self) -> list[float] | None:
        with contextlib.suppress(DamagedCheckpoint):
            if self.folder.best.exists():
                return read_checkpoint(self.folder.best).about.get("rank")
        return None
