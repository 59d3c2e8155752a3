"""A campaign's folder: its runs, their models and their results."""

import hashlib
import json
import uuid
from collections.abc import Sequence
from pathlib import Path

from mario_ppo.base.files import Json, exists, read_text, set_aside, write_atomically, write_durably
from mario_ppo.campaign.job import Finished
from mario_ppo.campaign.plan import Job
from mario_ppo.config import Config
from mario_ppo.errors import InputError
from mario_ppo.runs.folder import RunFolder

FORMAT = 1

_MAX_RECORD_BYTES = 256 * 2**20  # the most runs that a campaign may have take about 40 MB
_BUDGETS = "total_steps", "max_seconds"


class CampaignFolder:
    def __init__(self, path: Path, resume: bool) -> None:
        self.path, self.runs, self.models = path, path.resolve() / "runs", path / "models"
        self._record = path / "campaign.json"
        self._entries: dict[str, Json] = {}
        """By run: its job, and its result once it has one."""

        self._checksums: dict[str, list[str]] = {}
        """By table: the checksums of the versions of ours that may be in the folder."""

        self.marker = f".campaign-{uuid.uuid4().hex}"
        ours = (
            self._record,
            self.models,
            self.runs,
            *(path / name for name in ("results.csv", "results.md", "grid.png")),
        )
        if not (resume and exists(self._record)):
            if taken := next(filter(exists, ours), None):
                remedy = "add --resume to go on, or " * exists(self._record) + "choose another --out"
                raise InputError(f"{path} already holds {taken.name}: {remedy}")
            return
        try:
            stored = json.loads(read_text(self._record, "campaign record", _MAX_RECORD_BYTES))
            if stored["format"] > FORMAT:
                raise InputError(f"{self._record} is newer than this version reads: upgrade mario-ppo")
            self._entries, self.marker = dict(stored["runs"]), Path(stored["marker"]).name
            self._checksums = dict(stored.get("tables", {}))
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self._record} is damaged: restore it, or choose another --out") from None

    def unfinished(self, jobs: Sequence[Job]) -> list[Job]:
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

    def write_table(self, name: str, text: str) -> None:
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
        """One for each run that has a result: those of `jobs` in their order, after any of earlier plans."""
        planned = [job.name for job in jobs]
        names = [name for name in self._entries if name not in planned and self._has_result(name)] + planned
        entries = (self._entries[name] for name in names if name in self._entries)
        return [
            {key: each["job"][key] for key in ("name", "stage", "seed", "variant")} | each["result"] for each in entries
        ]

    def _has_result(self, name: str) -> bool:
        return name in self._entries and "error" not in self._entries[name]["result"]

    def _is_finished(self, job: Job) -> bool:
        if not self._has_result(job.name):
            return False
        entry = self._entries[job.name]
        before = Config().updated(entry["job"]["values"])
        now = before.resumed(Config().updated(job.values).values())  # refuses a setting that cannot change
        has_new_budget = any(getattr(now.run, name) != getattr(before.run, name) for name in _BUDGETS)
        goes_on = has_new_budget and entry["result"]["ended"].startswith("out of")
        is_done = not goes_on and now.evaluation == before.evaluation and job.episodes == entry["job"]["episodes"]
        if not is_done and not RunFolder(self.runs / job.name).resumable():
            raise InputError(
                f"{job.name} has no run folder to go on from, and starting again would replace its model: "
                "give the earlier budget and scoring settings, or another --out"
            )
        return is_done

    def _save(self) -> None:
        record = {"format": FORMAT, "marker": self.marker, "runs": self._entries, "tables": self._checksums}
        write_durably(self._record, json.dumps(record, indent=1).encode())
