import json
from pathlib import Path

import pytest

import mario_ppo

MODELS = Path(__file__).parents[2] / "models"


@pytest.mark.parametrize("folder", ["builtin:stages", MODELS])
def test_a_stage_picks_its_model(folder):
    assert mario_ppo.load(folder, stage="4-2").stages == ["4-2"]


@pytest.mark.parametrize(
    ("checkpoint", "stage", "cause"),
    [
        ("builtin:stages", None, "a model for each of 32 stages"),
        ("builtin:stage", "1-1", "give builtin:stages"),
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
