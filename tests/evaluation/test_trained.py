"""What needs a policy that can play: the models in the repository."""

import json
import shutil
from pathlib import Path

import pytest

import mario_ppo
from mario_ppo.game.replay import play_replay, read_replay
from tests.helpers import train_here
from tests.running import outcome, rows

MODELS = Path(__file__).parents[2] / "models"
FIRST = MODELS / "1-1.safetensors"


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.safetensors")), ids=lambda path: path.stem)
def test_each_model_is_small_and_clears_its_stage(path):
    score = mario_ppo.load(path).score("greedy")
    assert (score.stage, score.clear_rate, path.stat().st_size < 1e6) == (path.stem, 1, True)


def test_a_model_fails_when_its_picture_is_frozen(cli):
    output = cli("eval", "--checkpoint", FIRST, "--mode", "greedy", "--frozen-picture", "--json")[1]
    assert json.loads(output)["results"][0]["clear_rate"] == 0


def test_an_assisted_run_learns_from_its_own_steps_only_and_the_pair_is_played(cli, tmp_path):
    assistant = shutil.copy(FIRST, tmp_path / "assistant")
    values = {"assist": str(assistant), "assist_until_x": 500}
    train_here(tmp_path / "whole", 6, **values)
    train_here(tmp_path / "run", 3, **values)
    Path(assistant).unlink()
    train_here(tmp_path / "run", 6)
    assert outcome(tmp_path / "run") == outcome(tmp_path / "whole")
    episodes = rows(tmp_path / "run" / "episodes.csv")
    assert min(int(row["x"]) for row in episodes) > 400
    assert max(float(row["reward"]) for row in episodes) < 4  # the first 460 pixels would have paid 4.6

    pair = "--assist", FIRST, "--assist-until-x", 2000, "--mode", "greedy", "--save-replay", tmp_path / "pair.json"
    (score,) = json.loads(cli("eval", "--checkpoint", tmp_path / "run", *pair, "--json")[1])["results"]
    assert (score["mean_x"] > 1800, score["helped_by_ram"]) == (True, True)
    assert play_replay(read_replay(tmp_path / "pair.json"), "native").x == score["mean_x"]


def test_the_full_game_changes_policy_with_the_stage_and_ends_with_the_games_lives(cli, tmp_path):
    def play():
        return json.loads(cli("eval", "--full-game", "--checkpoint", tmp_path, "--json")[1])["full_game"]

    shutil.copy(FIRST, tmp_path)
    assert play().items() >= {"ended": "no policy", "stage": "1-2", "stages_cleared": 1, "lives": 3}.items()
    train_here(tmp_path / "run", 0)
    shutil.copy(tmp_path / "run" / "checkpoints" / "latest.safetensors", tmp_path / "1-2.safetensors")
    game = play()
    assert (game["ended"], game["lives"]) == ("game over", 0)
    assert [(each["stage"], each["outcome"]) for each in game["attempts"]] == [("1-1", "cleared")] + 3 * [
        ("1-2", "died")
    ]
