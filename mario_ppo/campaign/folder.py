"""A campaign's folder, with its runs, models and results, and the loop that fills it."""

import contextlib
import hashlib
import json
import logging
import math
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from mario_ppo.base.files import Json, check_writable, exists, read_text, set_aside, write_atomically, write_durably
from mario_ppo.base.interrupts import Interrupts
from mario_ppo.base.settings import Values, flag
from mario_ppo.base.terminal import tell
from mario_ppo.campaign import held_out, report
from mario_ppo.campaign.executors import Executor, Finished
from mario_ppo.campaign.plan import Job, differences, experiment
from mario_ppo.config import SETTINGS, Config, as_meant
from mario_ppo.errors import InputError
from mario_ppo.evaluation.settings import EvaluationSettings
from mario_ppo.game.stages import ALL_STAGES
from mario_ppo.runs.checkpoint import read_checkpoint
from mario_ppo.runs.folder import RunFolder, locked

FORMAT = 1

_MAX_RECORD_BYTES = 256 * 2**20  # the most runs that a campaign may have take about 40 MB
_OWN_FILES = "campaign.json", "models", "runs", "results.csv", "results.md", "grid.png", "held_out.png"
_BUDGETS = "total_steps", "max_seconds"
_SCORING = *vars(EvaluationSettings()), "episodes"
_DEFAULTS = Config().values()


def _from_json(values: Json) -> Values:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}


def _settings(job: Json) -> Values:
    return _DEFAULTS | _from_json(job["values"]) | {"episodes": job["episodes"]}


def _unlike_today(stored: Json) -> Values:
    """Of a checkpoint's settings, those that decide what it learned and are not today's defaults, or are retired."""
    settings = _from_json(stored | as_meant(stored))
    deciding = settings.keys() & experiment(settings, {}, "").keys() - {"teachers"}
    return {name: value for name, value in settings.items() if name in deciding and value != _DEFAULTS.get(name)}


def _conditions(entry: Json) -> Values:
    """What a run's scores depend on, beside its stage and seed."""
    settings = _settings(entry["job"]) | _from_json(entry["began_with"])
    scored = {name: settings[name] for name in (*_BUDGETS, "stop_when_solved", *_SCORING)}
    return experiment(settings, entry["result"], entry["job"]["name"]) | scored | {"world": 0, "stage": 0}


def _variants(entries: Sequence[Json]) -> list[str]:
    """Each run's variant, and a word for all else that sets runs of one variant apart, as after a changed command."""
    runs = [(entry["job"], _conditions(entry)) for entry in entries]
    alike: dict[tuple[str, str], list[Values]] = {}
    for job, values in (run for run, entry in zip(runs, entries, strict=True) if "error" not in entry["result"]):
        alike.setdefault((job["variant"], job["stage"]), []).append(values)
        # Each stage may have a teacher and first weights of its own.
        helped = {"teachers": bool(values["teachers"]), "started_from": bool(job.get("init_from"))}
        alike.setdefault((job["variant"], ""), []).append(values | helped)
    names = dict.fromkeys(name for group in alike.values() for name in differences(group))
    labels = ([*job["variant"].split(), *(f"{name}={values.get(name)}" for name in names)] for job, values in runs)
    return [" ".join(dict.fromkeys(words)) for words in labels]


def _allows_more(now: Values, before: Values) -> bool:
    seconds = [each["max_seconds"] or math.inf for each in (now, before)]
    return bool(now["total_steps"] > before["total_steps"] or seconds[0] > seconds[1])


@contextlib.contextmanager
def _unless_held() -> Iterator[None]:
    try:
        yield
    except PermissionError as error:  # a spreadsheet or a viewer holds the file
        logging.getLogger(__name__).warning("%s; --resume writes it again", error)


class CampaignFolder:
    def __init__(self, path: Path, resume: bool) -> None:
        self.path, self.runs, self.models = path, path.resolve() / "runs", path / "models"
        self._record = path / "campaign.json"
        self._entries: dict[str, Json] = {}
        """By run: its job, and its result once it has one."""

        self._checksums: dict[str, list[str]] = {}
        """By table: the checksums of the versions of ours that may be in the folder."""

        self._began_with: dict[str, Values] = {}
        """By run of an earlier release: its settings, which its job does not tell, as the defaults have changed."""

        self.marker = f".campaign-{uuid.uuid4().hex}"
        if not (resume and exists(self._record)):
            if taken := next((name for name in _OWN_FILES if exists(path / name)), None):
                remedy = "add --resume to go on, or " * exists(self._record) + "choose another --out"
                raise InputError(f"{path} already holds {taken}: {remedy}")
            return
        try:
            stored = json.loads(read_text(self._record, "campaign record", _MAX_RECORD_BYTES))
            if stored["format"] > FORMAT:
                raise InputError(f"{self._record} is newer than this version reads: upgrade mario-ppo")
            self._entries, self.marker = dict(stored["runs"]), Path(stored["marker"]).name
            self._checksums = dict(stored.get("tables", {}))
            self._began_with = dict(stored["began_with"]) if "began_with" in stored else self._read_settings()
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self._record} is damaged: restore it, or choose another --out") from None

    def _read_settings(self) -> dict[str, Values]:
        """Read once, before any run goes on, since it then forgets the retired settings that it has used."""
        found = {}
        for name in {*self._entries, *(path.name for path in self.runs.glob("*/"))}:
            with contextlib.suppress(InputError):  # it has not begun, or will report its own damage
                run, model = RunFolder(self.runs / name), self.models / f"{name}.safetensors"
                found[name] = _unlike_today((run.read_any() if run.resumable() else read_checkpoint(model)).settings)
        return found

    def unfinished(self, jobs: Sequence[Job]) -> list[Job]:
        for job in jobs:
            self._check_same_experiment(job)
        return [job for job in jobs if not self._is_finished(job)]

    def open(self) -> None:
        for folder in self.runs, self.models:
            folder.mkdir(parents=True, exist_ok=True)
        (self.runs / self.marker).touch()
        self._save()

    def add(self, finished: Finished) -> None:
        if "error" in finished.result and self._has_result(finished.job.name):
            return  # the earlier result still describes the stored model
        if finished.model:
            write_durably(self.models / f"{finished.job.name}.safetensors", finished.model)
        self._entries[finished.job.name] = {"job": vars(finished.job), "result": finished.result}
        self._save()

    def write_tables(self, rows: Sequence[Json]) -> None:
        texts = {
            "results.md": report.as_markdown(rows),
            "results.csv": report.as_csv(rows),
            "summary.md": report.over_seeds(rows),
            "held_out.md": held_out.as_markdown(methods) if (methods := held_out.methods(rows)) else "",
        }
        if not texts["summary.md"] and exists(self.path / "summary.md"):
            texts["summary.md"] = "No choice of settings has several seeds.\n"
        for name in filter(texts.get, texts):
            with _unless_held():
                self._write_table(name, texts[name])

    def write_reports(self, rows: Sequence[Json]) -> None:
        self.write_tables(rows)
        if of_stages := [row for row in rows if row["stage"] in map(str, ALL_STAGES)]:
            with _unless_held():
                write_atomically(self.path / "grid.png", report.grid_picture(of_stages))
        if methods := held_out.methods(rows):
            from mario_ppo.runs.plots import to_bytes

            with _unless_held():
                write_atomically(self.path / "held_out.png", to_bytes(held_out.figure(methods), "png"))

    def _write_table(self, name: str, text: str) -> None:
        """A version that we did not write is set aside first."""
        path, content = self.path / name, text.encode()
        ours = [hashlib.sha256(content).hexdigest()]
        if exists(path):
            with path.open("rb") as file:
                found = hashlib.file_digest(file, "sha256").hexdigest()
            if found in (*ours, *self._checksums.get(name, [])):
                ours.append(found)  # it stays if the write fails
            else:
                set_aside(path, "differs from the campaign's record")
        self._checksums[name] = ours
        self._save()
        write_atomically(path, content)

    def rows(self, jobs: Sequence[Job]) -> list[Json]:
        """One for each run that has a result: those of `jobs` in their order, after any of earlier plans.

        Rows with the same `variant` may be pooled. No seed comes twice in a stage, since it is part of a run's name.
        """
        planned = dict.fromkeys(job.name for job in jobs if job.name in self._entries)
        earlier = [name for name in self._entries if name not in planned and self._has_result(name)]
        entries = [
            self._entries[name] | {"began_with": self._began_with.get(name, {})} for name in (*earlier, *planned)
        ]
        return [
            {key: each["job"][key] for key in ("name", "stage", "seed")} | {"variant": variant} | each["result"]
            for each, variant in zip(entries, _variants(entries), strict=True)
        ]

    def _has_result(self, name: str) -> bool:
        return name in self._entries and "error" not in self._entries[name]["result"]

    def _check_same_experiment(self, job: Job) -> None:
        """Refuses a job whose name already belongs to a run with other settings."""
        now = before = _settings(vars(job))
        origin = {"started_from": job.started_from}
        if self._has_result(job.name):
            before, origin = _settings(self._entries[job.name]["job"]), self._entries[job.name]["result"]
        else:
            with contextlib.suppress(InputError):  # it has not begun, or will report its own damage
                run = RunFolder(self.runs / job.name)
                origin = (latest := run.read_latest()).about
                if not now["teachers"]:  # a student takes some settings from them
                    before = now | Config.as_written(latest, run.path).values()
                    now = now | self._began_with.get(job.name, {}) | _from_json(job.values)  # as it will go on
        if origin.get("started_from", "") != job.started_from:
            raise InputError(
                f"{job.name} started from other weights than this command gives it: "
                "give --init-from as it was, or choose another --out"
            )
        for name in differences(experiment(each, {}, job.name) for each in (now, before)):
            # Teachers may have moved, a model may be scored again, and a retired setting cannot be given.
            if name == "teachers" or name not in SETTINGS:
                continue
            cause = " (--sweep and --compare turn the guide off unless you set it)" * (name == "guide")
            raise InputError(
                f"{job.name} was trained with {name} {before[name]!r}, and this command gives it {now[name]!r}{cause}: "
                f"give {flag(name)} as it was, or choose another --out"
            )

    def _is_finished(self, job: Job) -> bool:
        if not self._has_result(job.name):
            return False
        entry = self._entries[job.name]
        now, before = _settings(vars(job)), _settings(entry["job"])
        goes_on = _allows_more(now, before) and entry["result"]["ended"].startswith("out of")
        is_done = not goes_on and all(now[name] == before[name] for name in _SCORING)
        if is_done and not _allows_more(before, now):  # it would have ended just so with this budget
            entry["job"]["values"] = entry["job"]["values"] | {name: now[name] for name in _BUDGETS}
        if not is_done and not RunFolder(self.runs / job.name).resumable():
            raise InputError(
                f"{job.name} has no run folder to go on from, and starting again would replace its model: "
                "give the earlier budget and scoring settings, or another --out"
            )
        return is_done

    def _save(self) -> None:
        record = {"format": FORMAT, "marker": self.marker, "runs": self._entries, "tables": self._checksums}
        write_durably(self._record, json.dumps(record | {"began_with": self._began_with}, indent=1).encode())


def run_campaign(jobs: Sequence[Job], path: Path, resume: bool, connect: Callable[[], Executor]) -> list[Json]:
    """Gives a row for each run. One that fails does not stop the others."""
    check_writable(path / "campaign.json")
    with locked(path):
        folder = CampaignFolder(path, resume)
        waiting, executor = folder.unfinished(jobs), connect()
        folder.open()
        if earlier := folder.rows(jobs):  # release 1 kept no checksums, so its tables are recognised by their rows
            folder.write_tables(earlier)
        tell(f"{len(waiting)} of {len(jobs)} runs to go. Each writes its progress to {path / 'runs'}/NAME/log.txt")
        with Interrupts().caught() as interrupts, contextlib.ExitStack() as stack:
            stack.callback(interrupts.release)  # Ray turns any signal into a plain KeyboardInterrupt
            outcomes = stack.enter_context(contextlib.closing(executor.run(waiting, folder.runs, folder.marker)))
            for number, finished in enumerate(outcomes, start=len(jobs) - len(waiting) + 1):
                with interrupts.held():
                    folder.add(finished)
                    folder.write_reports(folder.rows(jobs))
                tell(f"[{number}/{len(jobs)}] {finished.job.name}: {_describe(finished.result)}")
        folder.write_reports(folder.rows(jobs))
        return folder.rows(jobs)


def held_out_methods(paths: Sequence[Path]) -> dict[str, list[Json]]:
    """Those of these campaigns together. There are none unless every path is a campaign that holds something out."""
    found = {path: held_out.methods(CampaignFolder(path, resume=True).rows([])) for path in filter(_is_campaign, paths)}
    if not all(map(found.get, paths)):
        return {}
    return {f"{path}: " * (len(found) > 1) + name: runs for path in found for name, runs in found[path].items()}


def run_folders(path: Path) -> list[Path]:
    """A campaign stands for its runs, and any other folder for itself."""
    begun = [table.parent for table in sorted(path.glob("runs/*/metrics.csv"))] if _is_campaign(path) else []
    return begun or [path]


def _is_campaign(path: Path) -> bool:
    return exists(path / "campaign.json")


def _describe(result: Json) -> str:
    if "error" in result:
        return f"failed: {result['error']}"
    modes = (mode for mode in ("sampled", "sticky", "held_out") if f"{mode}_clear_rate" in result)
    rates = [f"{mode.replace('_', ' ')} {result[f'{mode}_clear_rate']:.0%}" for mode in modes]
    score = ", ".join(rates) or f"return {result['greedy_mean_return']:.1f} (plain sum)"
    return f"{score} after {result['steps']:,} steps"
