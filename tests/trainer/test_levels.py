import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from mario_ppo.config import Config
from mario_ppo.emulator.roms import rom_path
from mario_ppo.errors import InputError
from mario_ppo.explore.lessons import GuidedTask, GuideOrders
from mario_ppo.game import environment
from mario_ppo.game.replay import play_replay, read_replay
from mario_ppo.game.stages import Stage, parse_stages
from tests.helpers import train_here
from tests.running import STEPS_PER_UPDATE, outcome, rows

FLAT = "kind ground\nflag 30\n"


def test_stage_lists_take_ranges():
    assert [str(stage) for stage in parse_stages("8-4, 1-3..2-1")] == ["8-4", "1-3", "1-4", "2-1"]
    for names, complaint in ("2-1..1-1", "earlier one first"), ("1-1..", "no stage"), ("generated", "no stage"):
        with pytest.raises(InputError, match=complaint):
            parse_stages(names)


def test_a_run_on_endless_levels_resumes_exactly_and_never_plays_a_held_out_one(tmp_path):
    values = {"levels": "Generated", "max_episode_steps": 12, "unaided_starts": 0.5}
    summary = train_here(tmp_path / "whole", 8, **values)
    train_here(tmp_path / "run", 5, **values)
    train_here(tmp_path / "run", 8)
    assert outcome(tmp_path / "run") == outcome(tmp_path / "whole")
    episodes = rows(tmp_path / "run" / "episodes.csv")
    numbers = {int(row["level"].partition(":")[2]) for row in episodes}
    assert len(numbers) > 4 and min(numbers) >= 1000 and "retry" in {row["start"] for row in episodes}
    assert (summary["generator_version"], summary["rom_crc32"]) == (1, "9A2DB086")


def test_going_back_further_than_the_kept_moments_gives_the_same_play(monkeypatch):
    def played():
        task = GuidedTask(Config().updated({"levels": "generated"}).mario, trial_chance=0.5)
        env = task.make(range(4), 0, task.spec.allocate(4))
        env.direct(GuideOrders(retries_all=True))
        env.load()
        starts = [e.start for step in range(250) for e in env.step(np.full(4, 1 + step // 5 % 2)).episodes]
        return starts, env.observations["frames"].tobytes()

    usual = played()
    monkeypatch.setattr(environment, "_KEPT_STEPS", 0)
    assert played() == usual and "retry" in usual[0]


def test_evaluations_come_by_steps_and_score_both_sets(tmp_path):
    sets = {"levels": "generated:1000..1009", "eval_levels": "generated:0..99", "eval_max_steps": 2}
    train_here(tmp_path, 5, eval_share=0.01, eval_every=2 * STEPS_PER_UPDATE, eval_episodes=100, **sets)
    scored = [(row["update"], row["sampled_episodes"]) for row in rows(tmp_path / "eval.csv")]
    assert scored == [("2", "100"), ("4", "100"), ("5", "100")]
    assert {row["level"] for row in rows(tmp_path / "held_out.csv")} == {"generated:0..99"}


@pytest.mark.parametrize("held_out", ["generated:990..1000", "generated"])
def test_levels_that_are_trained_on_cannot_be_held_out(held_out):
    with pytest.raises(InputError, match="cannot be held out"):
        Config().updated({"levels": "generated:1000..1009", "eval_levels": held_out})


def test_a_run_goes_on_only_with_its_own_level_but_its_checkpoint_opens_without(cli, tmp_path, monkeypatch):
    from mario_ppo.game import stages

    monkeypatch.chdir(tmp_path)
    Path("mine.level").write_text(FLAT)
    train_here(tmp_path / "run", 1, levels="mine.level")
    Path("mine.level").write_text(FLAT + "goomba 20 11\n")
    stages._level_set.cache_clear(), stages._encoded.cache_clear()
    with pytest.raises(InputError, match=r"mine\.level has changed"):
        train_here(tmp_path / "run", 2)
    Path("mine.level").unlink()
    assert cli("info", "--checkpoint", "run")[0] == 0


def test_a_route_through_a_written_level_on_the_users_cartridge_holds_the_level_and_no_path(cli, tmp_path):
    level, rom, route = tmp_path / "secret.level", tmp_path / "secret.nes", tmp_path / "route.json"
    level.write_text(FLAT)
    shutil.copy(rom_path("lost-levels"), rom)
    assert cli("search", "--levels", level, "--rom", rom, "--out", route)[0] == 0
    assert "secret" not in route.read_text()
    assert train_here(tmp_path / "run", 1, levels=str(level), rom=str(rom), guide_from=str(route))["guide_used"]
    level.unlink()
    assert play_replay(read_replay(route, str(rom)), "nes-py").outcome == "cleared"
    code, _, complaint = cli("replay", route, "--rom", "smb")
    assert code == 2 and json.loads(route.read_text())["rom_crc32"] in complaint


def test_a_replay_never_names_a_file_to_read(tmp_path):
    (tmp_path / "mine.level").write_text(FLAT)
    fields = {"format": 3, "stage": str(tmp_path / "mine.level"), "frame_skip": 1, "buttons": [0]}
    (tmp_path / "r.json").write_text(json.dumps(fields))
    with pytest.raises(InputError, match="one generated level"):
        read_replay(tmp_path / "r.json")
    (tmp_path / "r.json").write_text(json.dumps(fields | {"stage": "generated:7"}))
    assert read_replay(tmp_path / "r.json").stage == Stage(0, 0, level="generated:7")
