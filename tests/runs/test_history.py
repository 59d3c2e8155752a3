"""Users save a run's tables again, before it resumes or while it trains."""

import random
import shutil
from pathlib import Path

import pytest

from mario_ppo.campaign.executors import Finished
from mario_ppo.campaign.folder import run_campaign
from mario_ppo.campaign.plan import plan
from mario_ppo.config.choices import Choices
from mario_ppo.runs.display import Plotter
from mario_ppo.runs.plots import comparison
from mario_ppo.runs.recorder import Recorder
from mario_ppo.runs.table import read_rows
from mario_ppo.viewing.run_maps import recent_endings
from tests.helpers import train_here
from tests.running import outcome, rows
from tests.runs.spreadsheets import EDITS, kept, resave, resave_at_random, updates

RELEASE_1 = Path(__file__).parents[1] / "data" / "formats" / "1" / "run"
TABLES = "metrics.csv", "episodes.csv", "eval.csv"
FORMS = {edit: {"edit": edit} for edit in EDITS if edit not in ("nothing", "decimal commas")}
FORMS["semicolons"] = {"edit": "decimal commas", "delimiter": ";"}
FORMS["utf-16 with tabs"] = {"encoding": "utf-16", "delimiter": "\t"}


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    """Drawing them would take most of these tests' time."""
    monkeypatch.setattr(Plotter, "draw", lambda _: None)


@pytest.fixture
def old_run(tmp_path):
    return Path(shutil.copytree(RELEASE_1, tmp_path / "run"))


def resume_old(cli, folder):
    return cli("train", "--resume", folder, "--total-steps", 64, "--workers", 0, "--eval-share", 0)


def everything_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def before_each_row(monkeypatch, act):
    real = Recorder.record_update
    monkeypatch.setattr(Recorder, "record_update", lambda *given: (act(), real(*given))[1])


def test_every_form_saved_between_resumes_is_kept_and_loses_no_update(tmp_path, unbroken, caplog):
    saved = set()
    for update, form in enumerate(FORMS.values(), start=2):
        train_here(tmp_path, update)
        saved.add(resave(tmp_path / "metrics.csv", **form))
    train_here(tmp_path, 12)
    assert (outcome(tmp_path), kept(tmp_path)) == (unbroken, saved)
    assert caplog.text.count("metrics.csv differs from the run's history, so it is kept as metrics.kept-") == len(FORMS)


def test_every_form_saved_during_a_run_is_kept_and_loses_no_update(tmp_path, monkeypatch, unbroken):
    saved, forms = set(), iter(FORMS.values())
    train_here(tmp_path, 1)
    before_each_row(monkeypatch, lambda: saved.add(resave(tmp_path / "metrics.csv", **next(forms))))
    train_here(tmp_path, 12)
    assert (outcome(tmp_path), kept(tmp_path), len(saved)) == (unbroken, saved, len(FORMS))


@pytest.mark.parametrize("seed", range(2))
def test_random_saves_at_random_moments_lose_nothing(tmp_path, monkeypatch, unbroken, seed):
    dice, saved = random.Random(seed), set()

    def meddle():
        for path in (tmp_path / name for name in TABLES if dice.random() < 0.4):
            before = path.read_bytes()
            if not before.startswith(content := resave_at_random(path, dice)):
                saved.add(content)

    before_each_row(monkeypatch, meddle)
    for stop in sorted(dice.sample(range(2, 12), 3)):
        train_here(tmp_path, stop)
        if dice.random() < 0.5:  # as if it had been killed before its last save
            shutil.copy(tmp_path / "checkpoints/previous.safetensors", tmp_path / "checkpoints/latest.safetensors")
        meddle()
    train_here(tmp_path, 12)
    assert outcome(tmp_path) == unbroken
    assert kept(tmp_path) >= saved
    assert len(saved) > 5


def test_the_picture_is_the_same_whatever_was_saved(tmp_path):
    def drawn():
        curves = comparison({"run": [tmp_path]}).axes
        return [axes.lines[0].get_xydata().tolist() for axes in curves], recent_endings(tmp_path)["1-1"]

    train_here(tmp_path, 6)
    before, originals = drawn(), {name: (tmp_path / name).read_bytes() for name in TABLES}
    for edit in "title", "thousands", "sorted", "fewer columns":
        for name, content in originals.items():
            (tmp_path / name).write_bytes(content)
            resave(tmp_path / name, edit)
        assert drawn() == before


@pytest.mark.parametrize(
    ("name", "form", "cause"),
    [
        ("metrics.csv", "title", "starts with 'My first run'"),
        ("metrics.csv", "capitals", "starts with 'Update,"),
        ("metrics.csv", "semicolons", "starts with 'update;"),
        ("metrics.csv", "utf-16 with tabs", r"starts with 'update\t"),
        ("metrics.csv", "decimals", "line 2 has '1.00' for update"),
        ("metrics.csv", "thousands", "line 2 has '1,600' for steps"),
        ("metrics.csv", "sorted", "line 3 has update 2 after update 3"),
        ("episodes.csv", "fewer columns", "no column 'start'"),
        ("episodes.csv", "total", "line 5 has 'total' for update"),
        ("eval.csv", "sorted", "line 3 has update 1 after update 3"),
    ],
)
def test_an_unclear_table_of_release_1_is_refused_and_nothing_is_touched(cli, old_run, name, form, cause):
    resave(old_run / name, **FORMS[form])
    before = everything_in(old_run)
    code, _, errors = resume_old(cli, old_run)
    assert (code, errors.count("\n"), name in errors, cause in errors) == (2, 1, True, True), errors
    if name != "eval.csv":
        code, _, errors = cli("plot", old_run, "--out", old_run.parent / "plot.png")
        assert (code, cause in errors) == (2, True), errors
    assert everything_in(old_run) == before


def test_clear_tables_of_release_1_are_taken_whole(cli, old_run):
    saved = {
        resave(old_run / "metrics.csv", "more columns", "utf-8-sig"),
        resave(old_run / "eval.csv", "nothing", "utf-16"),
    }
    assert resume_old(cli, old_run)[0] == 0
    assert (updates(old_run / "metrics.csv"), kept(old_run)) == ([1, 2, 3, 4], saved)
    for name in TABLES:
        assert all(
            new.items() >= old.items() for new, old in zip(rows(old_run / name), rows(RELEASE_1 / name), strict=False)
        )
        assert list(read_rows(old_run / name)) == rows(old_run / name)
    assert updates(old_run / "eval.csv") == [1, 3]


def test_rows_that_a_table_of_release_1_has_lost_are_reported(cli, old_run):
    resave(old_run / "metrics.csv", "filtered")
    assert "has rows for only 2 of 3 updates" in resume_old(cli, old_run)[2]


def test_an_edited_config_is_kept_and_one_of_ours_is_not(cli, old_run):
    resume_old(cli, old_run)
    assert kept(old_run) == set()
    (old_run / "config.toml").write_bytes(mine := b"# my best run\n" + (old_run / "config.toml").read_bytes())
    assert "kept as config.kept-1.toml" in resume_old(cli, old_run)[2]
    assert kept(old_run) == {mine}


def test_a_campaigns_tables_are_kept_once_they_differ_from_its_record(tmp_path, monkeypatch):
    class Meddling:
        def run(self, jobs, *_):
            for job in jobs:
                yield Finished(job, {"ended": "solved", "steps": 1, "sampled_clear_rate": 1})
                if job.seed == 1:
                    saved.add(resave(tmp_path / "results.csv", "title"))

    saved, jobs = set(), plan(Choices({}), [{}], 4, 1)
    monkeypatch.setattr("mario_ppo.campaign.report.grid_picture", lambda _: b"")
    run_campaign(jobs[:3], tmp_path, False, Meddling)
    (tmp_path / "results.md").write_text("my notes")
    run_campaign(jobs, tmp_path, True, Meddling)
    assert kept(tmp_path) == saved | {b"my notes"}
    assert [row["seed"] for row in rows(tmp_path / "results.csv")] == ["0", "1", "2", "3"]
