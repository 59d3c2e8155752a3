import dataclasses
import json
from pathlib import Path

import pytest

import mario_ppo
from mario_ppo.config.choices import choose
from mario_ppo.runs.checkpoint import read_checkpoint

MODELS = Path(__file__).parents[2] / "models"


@pytest.mark.parametrize("folder", ["builtin:stages", MODELS])
def test_a_stage_picks_its_model(folder):
    assert mario_ppo.load(folder, stage="4-2").stages == ["4-2"]


@pytest.mark.parametrize(
    ("checkpoint", "stage", "cause"),
    [
        ("builtin:stages", None, "a model for each of 32 stages"),
        ("builtin:stage", "1-1", "give one of builtin:stages, builtin:game, builtin:general"),
        ("builtin:stages", "9-1", "no stage '9-1'"),
        (MODELS / "1-1.safetensors", "1-2", "no policy that was trained on 1-2"),
    ],
)
def test_a_model_that_cannot_be_picked_is_explained(checkpoint, stage, cause):
    with pytest.raises(mario_ppo.InputError, match=cause):
        mario_ppo.load(checkpoint, stage=stage)


def test_eval_scores_each_stage_with_its_own_model(cli):
    output = cli("eval", "--checkpoint", "builtin:stages", "--stages", "1-4,1-3", "--mode", "greedy", "--json")[1]
    assert [(each["stage"], each["clear_rate"]) for each in json.loads(output)["results"]] == [("1-4", 1), ("1-3", 1)]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--stages 1-1,1-2", "has no 1-2.safetensors"),
        ("--stages 1-1 --world 1 --stage 1", "--world does not go with --stages"),
        ("--games 2", "--games is only for --full-game"),
        ("--full-game --games 2 --mode greedy", "every greedy game is the same"),
        ("--full-game --lives 100", "lives cannot be"),
    ],
)
def test_eval_refuses_before_it_plays(cli, tmp_path, words, cause):
    (tmp_path / "1-1.safetensors").write_bytes((MODELS / "1-1.safetensors").read_bytes())
    code, output, errors = cli("eval", "--checkpoint", tmp_path, *words.split())
    assert (code, output, cause in errors) == (2, "", True)


def test_the_single_policy_is_small_and_plays_the_stage_that_it_is_loaded_for():
    agent = mario_ppo.load("builtin:game", stage="3-2")
    assert (len(agent.stages), agent.settings["rom"]) == (32, "smb")
    assert (MODELS / "game.safetensors").stat().st_size < 10e6
    assert set(agent.make_env().observation_space) == {"frames", "past_actions"}
    scores = agent.score(episodes=4), agent.score(stage="4-4", episodes=4)
    assert [(score.stage, score.clear_rate >= 0.75) for score in scores] == [("3-2", True), ("4-4", True)]


@pytest.mark.parametrize("name", ["game", "general"])
def test_a_single_policy_was_made_by_its_config_file(name):
    written = choose(file=MODELS.parent / "configs" / f"{name}.toml").own
    assert written and mario_ppo.load(f"builtin:{name}").settings.items() >= written.items()


def test_the_general_policy_is_small_and_clears_levels_that_it_has_never_seen(cli):
    assert (MODELS / "general.safetensors").stat().st_size < 10e6
    for place in ["--levels", "generated:0..15"], ["--stages", "1-1"]:
        how = "--mode", "sampled", "--episodes", 16, "--workers", 0, "--json"
        (result,) = json.loads(cli("eval", "--checkpoint", "builtin:general", *place, *how)[1])["results"]
        assert result["clear_rate"] >= 0.5


def test_a_stage_of_the_other_game_starts_from_the_single_policy(tmp_path):
    small = {"total_steps": 0, "eval_share": 0, "workers": 0}
    mario_ppo.train(tmp_path, init_from="builtin:game", rom="lost-levels", world=2, stage=1, **small)
    started, built_in = mario_ppo.load(tmp_path), mario_ppo.load("builtin:game", rom="lost-levels", stage="2-1")
    assert (started.stages, started.settings["rom"], started.settings["teachers"]) == (["2-1"], "lost-levels", "")
    assert started.score("greedy").mean_x == built_in.score("greedy").mean_x


def test_eval_says_which_file_and_step_it_scored_and_what_its_return_is(cli, hasty, tmp_path):
    stored, file = read_checkpoint(hasty), tmp_path / "checkpoints" / "previous.safetensors"
    file.parent.mkdir()
    file.write_bytes(dataclasses.replace(stored, progress={"update": 2, "steps": 1234}).to_bytes())
    file.with_stem("latest").write_text("damaged")
    words = "eval", "--checkpoint", tmp_path, "--mode", "greedy", "--workers", 0
    first, header, *_ = cli(*words)[1].splitlines()
    assert (first, "mean undiscounted return" in header) == (f"Scored {file}, from step 1,234", True)
    for more in [], ["--full-game", "--lives", 1]:
        assert json.loads(cli(*words, *more, "--json")[1])["checkpoints"] == {"1-1": {"file": str(file), "steps": 1234}}
