"""Writes down a run as it goes: rows, checkpoints and the summary."""

import contextlib
import dataclasses
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from mario_ppo.base.batch import Arrays
from mario_ppo.base.files import Json, sync_to_disk, write_atomically, write_durably
from mario_ppo.base.heartbeat import Clock
from mario_ppo.errors import InputError
from mario_ppo.runs import metrics
from mario_ppo.runs.buffer_files import BufferFiles
from mario_ppo.runs.checkpoint import Checkpoint, DamagedCheckpoint, read_checkpoint, sha256
from mario_ppo.runs.dashboards import Board, Source
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.metrics import UpdateMetrics
from mario_ppo.runs.settings import RunSettings
from mario_ppo.runs.table import Row, Table, open_tables

AVERAGE = "average"
"""Its key in a checkpoint's `training`."""


@dataclass
class WeightAverage:
    weights: Arrays
    count: int = 0
    """How many updates have been added."""

    @classmethod
    def stored_in(cls, checkpoint: Checkpoint) -> "WeightAverage":
        """If there is none, it starts from the checkpoint's weights."""
        return cls(**(checkpoint.training or {}).get(AVERAGE, {"weights": checkpoint.weights}))

    def add(self, weights: Arrays, longest: float) -> None:
        """Makes it the mean of about the last `longest` updates."""
        self.count += 1
        span = min(self.count, longest)
        self.weights = {
            name: self.weights[name] + (new - self.weights[name]) / span if span > 1 and new.dtype.kind == "f" else new
            for name, new in weights.items()
        }


_PROVENANCE = "versions", "rom_crc32", "levels_crc32", "generator_version"


@dataclass
class Progress:
    update: int = 0
    steps: int = 0
    """Those trained on and those spent on searching."""

    seconds: float = 0.0
    met_marks: bool = False
    solved: bool = False
    """Whether it met the marks with no help from RAM."""

    guide_used: bool = False
    search_steps: int = 0
    first_greedy_clear_seconds: float | None = None
    evaluated_update: int = 0
    best_update: int = 0


@dataclass(frozen=True)
class Snapshot:
    """A run's state after an update."""

    weights: Arrays
    to_json: Callable[[], Json]
    """Gives all that resuming needs, beside the weights."""

    search_steps: int
    guided_stages: int
    buffer_count: int


@dataclass(frozen=True)
class Verdict:
    """What the evaluator made of the weights of one update."""

    update: int
    steps: int
    met_marks: bool
    solved: bool
    rank: list[float]
    """Higher is better."""

    figures: dict[str, float] = field(default_factory=dict)
    """By their columns in eval.csv."""

    stage_figures: list[Row] = field(default_factory=list)
    held_out_figures: list[Row] = field(default_factory=list)
    greedy_age: float = 0.0
    """The seconds since its greedy episode ended."""


class Recorder:
    """Holds the state after the last whole update, so that a run can be saved at any moment."""

    def __init__(
        self, folder: RunFolder, settings: RunSettings, start: Checkpoint, clock: Clock, many_stages: bool = False
    ) -> None:
        self.progress = Progress(**start.progress)
        self.folder, self._settings, self._clock = folder, settings, clock
        self._start = dataclasses.replace(start, progress=vars(self.progress))
        self._snapshot: Snapshot | None = None
        self.row: dict[str, float] = {}
        """The last update's row of metrics.csv."""

        self.average, self._averaged_share = WeightAverage.stored_in(start), start.settings.get("eval_average", 0)
        self.buffer_files: BufferFiles | None = None
        self._earlier_seconds = self._saved_seconds = self.progress.seconds
        self._steps_at_last_row = self.progress.steps
        self.best_rank = self._stored_best_rank()
        # The marks say nothing of a reward that the starting weights never knew, so the newest policy is the best.
        self._has_new_reward = bool(start.about.get("new_reward"))

        if not folder.resumable():
            folder.write_latest(self._start)  # first of all, so that a folder in use can always resume
        self._tables = self._open_tables(many_stages)
        folder.remove_partial_files()
        sources = {
            "train": Source(folder.metrics, self.progress.update),
            "eval": Source(folder.evaluations, self.progress.evaluated_update),
        }
        boards = [Board(place, sources) for place in (folder.tensorboard, *folder.extra_board(settings.log_path))]
        self.listeners: list[Callable[[str, Row], None]] = [board.add for board in boards]
        """Each is given every new row, after the name of its group: train or eval."""

    @property
    def seconds(self) -> float:
        return self._earlier_seconds + self._clock.seconds

    @property
    def weights(self) -> Arrays:
        return (self._snapshot or self._start).weights

    @property
    def start_is_unscored(self) -> bool:
        """Whether it starts from another run's weights, which have yet to be scored."""
        is_at_start = not self.progress.update and self.best_rank is None
        return bool(self._start.about.get("fine_tuned")) and is_at_start and not self._has_new_reward

    def record_search(self, search_steps: int) -> None:
        """Count the run's search steps so far. A search that was stopped starts again, and so does its count."""
        self.progress.steps += search_steps - self.progress.search_steps
        self.progress.search_steps = search_steps

    def record_update(self, update: UpdateMetrics, snapshot: Snapshot) -> None:
        progress, now = self.progress, self.seconds
        self.record_search(snapshot.search_steps)
        steps = update.steps + max(progress.steps - self._steps_at_last_row, 0)
        rate = steps / max(now - progress.seconds, 1e-6)
        progress.update, progress.steps, progress.seconds = progress.update + 1, progress.steps + update.steps, now
        progress.guide_used, self._steps_at_last_row = bool(snapshot.guided_stages), progress.steps
        self._snapshot = snapshot
        self.average.add(snapshot.weights, self._averaged_share * progress.update)

        row = {"update": progress.update, "steps": progress.steps, "seconds": now, "steps_per_second": rate}
        row |= update.cells() | {"guided_stages": snapshot.guided_stages, "search_steps": snapshot.search_steps}
        self.row = row
        self._append("episodes", [metrics.episode_row(episode, progress.update) for episode in update.episodes])
        self._add_row("metrics", "train", row)

        settings = self._settings
        if settings.save_interval and progress.update % settings.save_interval == 0:
            self.folder.write_numbered(self._checkpoint(), settings.keep_checkpoints)
        next_chance = now + steps / rate
        if next_chance - self._saved_seconds >= settings.save_seconds:
            self.save()

    def record_evaluation(self, verdict: Verdict, weights: Arrays) -> bool:
        """Gives whether these weights are the new best."""
        progress, settings = self.progress, self._start.settings
        when = {"update": verdict.update, "steps": verdict.steps, "seconds": self.seconds}
        row = when | {"met_marks": verdict.met_marks, "solved": verdict.solved} | verdict.figures
        is_best = self.best_rank is None or verdict.rank > self.best_rank or self._has_new_reward
        if is_best:
            about = self._start.about | {"score": row, "rank": verdict.rank, "guide_used": progress.guide_used}
            for path in (self.folder.best, *self.folder.extra_best(self._settings.saved_path, settings)):
                write_durably(path, Checkpoint(settings, weights, when, about).to_bytes())
            self.best_rank, progress.best_update = verdict.rank, verdict.update

        progress.evaluated_update = verdict.update
        progress.met_marks |= verdict.met_marks
        progress.solved |= verdict.solved
        if row.get("greedy_clear_rate") == 1 and progress.first_greedy_clear_seconds is None:
            progress.first_greedy_clear_seconds = row["seconds"] - verdict.greedy_age
        for name, figures in ("stage_scores", verdict.stage_figures), ("held_out", verdict.held_out_figures):
            if name in self._tables:
                self._append(name, [when | metrics.stage_score_cells(each) for each in figures])
        self._add_row("evaluations", "eval", row)
        return is_best

    def save(self) -> None:
        self.folder.write_latest(self._checkpoint())
        if self.buffer_files:
            self.buffer_files.prune()
        self._saved_seconds = self.seconds

    def finish(self, ended: str, facts: Mapping[str, object]) -> Json:
        self.progress.seconds = self.seconds
        self.save()
        summary = {"ended": ended, **vars(self.progress), "weights_sha256": sha256(self.weights), **facts}
        summary |= {name: value for name, value in self._start.about.items() if name in _PROVENANCE}
        write_atomically(self.folder.summary, (json.dumps(summary, indent=2) + "\n").encode())
        for table in self._tables.values():
            table.flush(check_csv=True)
        return summary

    def _open_tables(self, many_stages: bool) -> dict[str, Table]:
        folder, trained, evaluated = self.folder, self.progress.update, self.progress.evaluated_update
        wanted = {"metrics": (folder.metrics, trained), "episodes": (folder.episodes, trained)}
        wanted["evaluations"] = folder.evaluations, evaluated
        if many_stages:
            wanted["stage_scores"] = folder.stage_scores, evaluated
        if any(map(self._start.settings.get, ("eval_stages", "eval_levels"))) or folder.held_out.exists():
            wanted["held_out"] = folder.held_out, evaluated
        unwritten = (self._start.training or {}).get("unwritten_rows", {})
        tables = {
            name: Table(path, metrics.COLUMNS[path.stem], update, unwritten.get(name, []))
            for name, (path, update) in wanted.items()
        }
        open_tables(list(tables.values()))
        if (last := tables["metrics"].last_stored) < trained:
            logging.getLogger(__name__).warning("%s has no rows for updates %s to %s", folder.path, last + 1, trained)
        return tables

    def _append(self, name: str, rows: Sequence[Row]) -> None:
        for row in rows:
            self._tables[name].widen(row)  # for the options that measure something of their own
        self._tables[name].append(rows)

    def _add_row(self, name: str, group: str, row: Row) -> None:
        self._append(name, [row])
        for table in self._tables.values():
            table.flush()
        for listener in self.listeners:
            listener(group, row)

    def _checkpoint(self) -> Checkpoint:
        for table in self._tables.values():
            with contextlib.suppress(OSError, InputError):  # rows that cannot be written go into the checkpoint
                table.flush()
            sync_to_disk(table.history)
        if self.buffer_files and self._snapshot:
            self.buffer_files.write(self._snapshot.buffer_count)
        unwritten = {name: table.unwritten for name, table in self._tables.items()}
        training = self._snapshot.to_json() if self._snapshot else self._start.training or {}
        if self._snapshot and self._averaged_share:
            training[AVERAGE] = vars(self.average)
        return dataclasses.replace(self._start, weights=self.weights, training=training | {"unwritten_rows": unwritten})

    def _stored_best_rank(self) -> list[float] | None:
        with contextlib.suppress(DamagedCheckpoint):
            if self.folder.best.exists():
                rank: list[float] | None = read_checkpoint(self.folder.best).about.get("rank")
                if rank and rank[0] and not self.progress.met_marks and self.progress.update:
                    return [0.0, *rank[1:]]  # the marks have been raised, so one that meets the new ones is better
                return rank
        return None
