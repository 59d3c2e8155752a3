"""Files that each format version once wrote. They are never regenerated: a new version adds a folder."""

import dataclasses
import json
import re
import shutil
from pathlib import Path

import pytest

import mario_ppo
from mario_ppo.config import SECTIONS, SETTINGS, Config, as_meant, checked_values, without_retired
from mario_ppo.config.choices import choose, read_config
from mario_ppo.game.replay import play_replay, read_replay
from mario_ppo.runs.checkpoint import read_checkpoint, sha256
from mario_ppo.trainer.state import TrainingState
from tests.running import rows, summary

VERSIONS = sorted((Path(__file__).parents[1] / "data" / "formats").iterdir())


@pytest.fixture(params=VERSIONS, ids=lambda path: path.name)
def stored(request, tmp_path):
    return Path(shutil.copytree(request.param, tmp_path / "stored"))


def expected(stored):
    return json.loads((stored / "expected.json").read_text())


def test_checkpoints_load_and_play_as_they_did(stored):
    latest = read_checkpoint(stored / "run" / "checkpoints" / "latest.safetensors")
    assert sha256(latest.weights) == summary(stored / "run")["weights_sha256"]
    score = mario_ppo.load(stored / "run").score("sticky", episodes=2)
    before = expected(stored)["score"]
    assert {name: getattr(score, name) for name in before} == pytest.approx(before)


def test_a_run_folder_resumes_where_it_stood(stored):
    before = rows(stored / "run" / "metrics.csv")
    mario_ppo.train(stored / "run", resume=True, total_steps=int(before[-1]["steps"]) + 1, eval_share=0, workers=0)
    *kept, added = rows(stored / "run" / "metrics.csv")
    assert all(new.items() >= old.items() for new, old in zip(kept, before, strict=True))
    after = expected(stored)["next_update"]
    assert {name: float(added[name]) for name in after} == pytest.approx(after, rel=1e-3)


def test_a_config_holds_the_runs_settings(stored):
    latest = read_checkpoint(stored / "run" / "checkpoints" / "latest.safetensors")
    assert (
        read_config(stored / "run" / "config.toml").own.items()
        >= checked_values(without_retired(latest.settings)).items()
    )


def test_a_replay_plays_as_it_did(stored):
    assert vars(play_replay(read_replay(stored / "replay.json"), "native")) == expected(stored)["replay"]


@pytest.fixture
def other_defaults(monkeypatch):
    """As if every number and switch had another default in the source, as far as they allow each other."""
    fixed = {"pretrained", "assist_until_x", "clip_range_min"}
    for kind in SECTIONS.values():
        defaults = {each.name: each.default for each in dataclasses.fields(kind)}
        for name in defaults.keys() - fixed:
            if isinstance(value := defaults[name], int | float):
                defaults[name] = not value if isinstance(value, bool) else value + 1
        words = {"view": "retina", "colour": "rgb", "encoder": "nature", "optimizer": "adam", "actions": "right"}
        defaults |= {name: word for name, word in words.items() if name in defaults}
        monkeypatch.setattr(kind.__init__, "__defaults__", tuple(defaults.values()))
    assert Config().game.frame_skip == 5


def test_other_defaults_change_nothing_that_stored_files_mean(stored, request):
    def meanings():
        checkpoints = [Config.stored(read_checkpoint(path), path) for path in (stored / "run").glob("checkpoints/*")]
        return choose(file=stored / "run" / "config.toml").config(), *checkpoints

    before = meanings()
    request.getfixturevalue("other_defaults")
    assert meanings() == before
    test_checkpoints_load_and_play_as_they_did(stored)
    test_a_run_folder_resumes_where_it_stood(stored)


def test_what_a_stored_file_means_by_leaving_a_setting_out_never_changes():
    """If a default changes, the setting needs its `old`. `python -m tests.test_docs` adds a new one."""
    frozen = json.loads((VERSIONS[0].parents[1] / "old-settings.json").read_text())
    assert as_meant({}) == checked_values(frozen)
    assert frozen.keys() == SETTINGS.keys()


def test_a_removed_setting_in_a_file_is_dropped_and_named_if_it_was_on(tmp_path, caplog):
    (path := tmp_path / "mine.toml").write_text("seed = 3\nlr_restart = 0\ncaution_after = 1000")
    assert choose(file=path).config() == Config().updated({"seed": 3})
    assert ("caution_after has been removed" in caplog.text, "lr_restart" in caplog.text) == (True, False)


def test_deleting_a_line_of_a_stored_config_changes_no_other_setting(stored):
    path = stored / "run" / "config.toml"
    text, whole = path.read_text(), choose(file=path).config().values()
    for name in read_config(path).own:
        path.write_text(re.sub(rf"(?m)^{name} = .*$", "", text))
        assert choose(file=path).config().values() | {name: whole[name]} == whole


def test_a_file_with_no_format_gets_todays_defaults_and_a_preset_lies_over_a_formats_table(tmp_path):
    (path := tmp_path / "mine.toml").write_text("seed = 3")
    assert choose(file=path).config() == Config().updated({"seed": 3})
    path.write_text("format = 1\npreset = 'classic'")
    config = choose(file=path).config()
    assert (config.network.encoder, config.guidance.polish_after) == ("classic", 0)


def test_nothing_of_a_stored_training_state_is_lost_when_it_is_written_again(stored):
    def leaves(tree, path=()):
        parts = tree.items() if isinstance(tree, dict) else enumerate(tree) if isinstance(tree, list | tuple) else None
        if parts is None:
            return set() if tree is None else {(path, tree if type(tree) in (int, float) else str(tree))}
        return {leaf for name, part in parts for leaf in leaves(part, (*path, name))}

    training = read_checkpoint(stored / "run" / "checkpoints" / "latest.safetensors").training
    training = {name: part for name, part in training.items() if name not in ("unwritten_rows", "average")}
    assert leaves(training) <= leaves(TrainingState.from_json(training).to_json())
