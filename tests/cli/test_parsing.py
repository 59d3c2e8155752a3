from pathlib import Path

import pytest

import mario_ppo
from mario_ppo.cli import COMMANDS
from mario_ppo.cli.parsing import parse


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("train --target-return -1e3 --lr=1e-3", {"target_return": -1000, "lr": 0.001}),
        ("train --Total_Steps 1_000 --guide ON", {"total_steps": 1000, "guide": "on"}),
        ("train --overlap --no_overlap", {"overlap": False}),
        ("train --resume", {"resume": ()}),
        ("train --env-arg=a=1 b=2 --seed 3 --env-arg c=-3", {"env_arg": ("a=1", "b=2", "c=-3"), "seed": 3}),
        ("info --checkpoint=a --json", {"checkpoint": Path("a"), "json": True}),
        ("plot --out x.pdf a b", {"runs": (Path("a"), Path("b")), "out": Path("x.pdf")}),
        ("plot a --out x.pdf b", {"runs": (Path("a"), Path("b")), "out": Path("x.pdf")}),
        ("bench --seed 1 train --json", {"what": "train", "seed": 1, "json": True}),
    ],
)
def test_each_form_of_a_flag_gives_its_value_and_no_other(typed, values):
    command, *words = typed.split()
    assert parse(command, words) == values


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_its_help(cli, capsys, command):
    with pytest.raises(SystemExit, match="0"):
        cli(command, "-h")
    assert capsys.readouterr().out.startswith(f"usage: mario-ppo {command} [OPTIONS]")


@pytest.mark.parametrize("values", [{"extra_reward": [len]}, {"encoder": Path}])
def test_code_given_in_place_of_its_name_is_told_the_form(tmp_path, values):
    with pytest.raises(mario_ppo.InputError, match="MODULE:NAME"):
        mario_ppo.train(tmp_path, **values)
