"""What needs a policy that can play: the models in the repository."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import mario_ppo
from mario_ppo.agents.model import read_model
from mario_ppo.game.replay import Playback, play_replay, read_replay
from mario_ppo.game.starts import USUAL
from tests.helpers import train_here
from tests.running import outcome, rows

MODELS = Path(__file__).parents[2] / "models"
FIRST = MODELS / "1-1.safetensors"


@pytest.mark.parametrize("path", sorted(MODELS.glob("?-?.safetensors")), ids=lambda path: path.stem)
def test_each_model_is_small_and_clears_its_stage(path):
    score = mario_ppo.load(path).score("greedy")
    assert (score.stage, score.clear_rate, path.stat().st_size < 1e6) == (path.stem, 1, True)


def test_a_model_fails_when_its_picture_is_frozen(cli):
    output = cli("eval", "--checkpoint", FIRST, "--mode", "greedy", "--frozen-picture", "--json")[1]
    assert json.loads(output)["results"][0]["clear_rate"] == 0


@pytest.mark.slow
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


def test_games_are_played_as_a_batch_and_the_first_is_saved(cli, hasty, tmp_path):
    words = "eval", "--full-game", "--checkpoint", hasty, "--games", 3, "--lives", 2
    result = json.loads(cli(*words, "--save-replay", tmp_path / "game.json", "--json")[1])
    assert (result["finished"], result["own_lives"], result["lives_lost"]) == (0, False, {"1-1": 6})
    assert result["finish_interval"] == pytest.approx([0, 0.5615], abs=1e-4)
    assert result["full_game"] == result["games"][0] != result["games"][1]
    playback = Playback(read_replay(tmp_path / "game.json"), "native")
    places = [int(facts.x[0]) for _ in playback if (facts := playback.consoles.facts(np.array([0]))).dying[0]]
    assert (playback.result.outcome, places[-1]) == ("died", result["full_game"]["attempts"][-1]["x"])
    report = cli(*words)[1]
    assert "Finished 0 of 3 games (sampled)" in report and "not the game's own 3 lives" in report


@pytest.mark.parametrize("how", [(), ("--full-game",)])
def test_a_policy_with_other_actions_than_were_asked_for_is_refused(cli, hasty, how):
    code, _, error = cli("eval", "--checkpoint", hasty, "--actions", "right", *how)
    assert code == 2 and "actions, not right: leave the flag out" in error


@pytest.mark.parametrize("assist", [(), ("--assist", FIRST, "--assist-until-x", 200)])
def test_a_shuffled_episode_is_saved_with_its_random_state(cli, hasty, tmp_path, assist):
    words = "--mode", "shuffled", "--episodes", 1, "--save-replay", tmp_path / "r.json", "--json"
    (score,) = json.loads(cli("eval", "--checkpoint", hasty, *words, *assist)[1])["results"]
    replay = read_replay(tmp_path / "r.json")
    assert (score["mode"], len(replay.random_state)) == ("shuffled", 9)
    assert play_replay(replay, "native").x == score["mean_x"]


def test_varied_starts_resume_exactly_and_are_never_scored(tmp_path):
    train_here(tmp_path / "whole", 4, varied_starts=1)
    train_here(tmp_path / "run", 2, varied_starts=1)
    train_here(tmp_path / "run", 4)
    assert outcome(tmp_path / "run") == outcome(tmp_path / "whole")
    task = read_model(tmp_path / "run").task("1-1", "sampled", "native")
    env = task.make(range(8), 0, task.spec.allocate(8))
    env.load()
    assert {opening.entrance for opening in env.state.opening} == {USUAL}
