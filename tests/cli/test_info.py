import dataclasses
import json
from pathlib import Path

import pytest

import mario_ppo
from mario_ppo.runs.checkpoint import read_checkpoint


def test_it_says_what_a_model_is(cli):
    words = "info", "builtin:stages", "--world", 7, "--stage", 4
    told, text = json.loads(cli(*words, "--json")[1]), cli(*words)[1]
    stored, agent = read_checkpoint(Path(told["checkpoint"])), mario_ppo.load("builtin:stages", stage="7-4")
    assert (told["stages"], told["steps"], told["versions"]) == (
        ["7-4"],
        stored.progress["steps"],
        stored.about["versions"],
    )
    assert len(told["actions"]) == agent.make_env().action_space.n
    assert told["network"]["parameters"] == sum(weights.numel() for weights in agent._model.policy.parameters())
    assert told["scores"][1]["clear_rate"] == stored.about["score"]["sampled_clear_rate"]
    assert all(
        part in text
        for part in ("7-4", f"{told['steps']:,}", "right+A+B", f"view {stored.settings['view']}", "sampled", "torch")
    )


def test_a_folder_has_a_row_for_each_model(cli, hasty, tmp_path):
    for stage in "1-1", "2-2":
        (tmp_path / f"{stage}.safetensors").write_bytes(hasty.read_bytes())
    assert [line.split()[0] for line in cli("info", tmp_path)[1].splitlines()[:3]] == ["stage", "1-1", "2-2"]
    assert len(json.loads(cli("info", "--checkpoint", tmp_path, "--json")[1])["models"]) == 2


@pytest.mark.parametrize("about", [None, {"score": 3, "versions": {"torch": "\x1b[2J"}}])
def test_it_imports_no_named_module_and_takes_any_notes(cli, hasty, tmp_path, about):
    checkpoint = read_checkpoint(hasty)
    settings = checkpoint.settings | {"env": "absent:Game-v0", "encoder": "absent:net", "colour": "gray"}
    (tmp_path / "odd").write_bytes(dataclasses.replace(checkpoint, settings=settings, about=about).to_bytes())
    code, output, _ = cli("info", tmp_path / "odd")
    assert (code, "--env absent:Game-v0 --encoder absent:net" in output, "\x1b" in output) == (0, True, False)


def test_a_missing_checkpoint_is_bad_input(cli, tmp_path):
    assert [cli("info", *words)[0] for words in ([], [tmp_path], [tmp_path / "absent"])] == [2, 2, 2]
