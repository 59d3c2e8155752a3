import pytest

import mario_ppo
from mario_ppo.errors import InputError
from mario_ppo.game.replay import read_replay
from tests.helpers import train_here

ROM = "lost-levels"


@pytest.mark.slow
def test_a_run_records_its_rom_and_eval_plays_either_game(cli, tmp_path):
    train_here(run := tmp_path / "run", 1, rom=ROM, stage=4)
    assert mario_ppo.load(run).settings["rom"] == ROM
    for flags, rom in ([], ROM), (["--rom", "smb"], "smb"):
        words = "--mode", "greedy", "--workers", 0, "--save-replay", tmp_path / "played.json", *flags
        assert cli("eval", "--checkpoint", run, *words)[0] == 0
        assert read_replay(tmp_path / "played.json").stage.rom == rom
    assert mario_ppo.load("builtin:stages", stage="1-1", rom=ROM).score("greedy").clear_rate == 0
    (tmp_path / "route.json").write_text('{"format": 1, "stage": "1-4", "frame_skip": 4, "buttons": []}')
    with pytest.raises(InputError, match="give --rom smb"):
        train_here(tmp_path / "guided", 1, rom=ROM, stage=4, guide_from=str(tmp_path / "route.json"))
