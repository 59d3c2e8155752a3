"""What programs that follow the docs of release 1 rely on. Only CHANGELOG.md may take any of it away."""

import dataclasses
import importlib
import inspect
import json
from pathlib import Path

import gymnasium
import pytest

import mario_ppo
from mario_ppo.cli.parsing import parse
from mario_ppo.config import SETTINGS, checked_values, without_retired
from mario_ppo.config.choices import choose
from mario_ppo.learning.networks.encoders import ENCODERS
from tests.parity import REPLAYS
from tests.running import SMALL, flags, rows, summary

DATA = Path(__file__).parent / "data"
RELEASE = json.loads((DATA / "releases" / "1.json").read_text())
RELEASE["settings"] = {name: without_retired(dict.fromkeys(names)) for name, names in RELEASE["settings"].items()}
STORED_RUN = DATA / "formats" / "1" / "run"
SCORE_KEYS = ["stage", "mode", "episodes", "clear_rate", "mean_x", "mean_steps", "mean_return", "helped_by_ram"]
REQUIRED = inspect.Parameter.empty


@pytest.mark.parametrize(
    ("function", "positional", "by_name"),
    [
        (mario_ppo.train, {"run_dir": None}, {"preset": None, "config": None, "resume": False, "init_from": None}),
        (mario_ppo.load, {"checkpoint": REQUIRED}, {"env": None}),
        (mario_ppo.Agent.export, {"self": REQUIRED, "path": REQUIRED}, {}),
        (
            mario_ppo.Agent.score,
            {"self": REQUIRED, "mode": "sampled"},
            {"stage": None, "episodes": 100, "seed": 0, "backend": "auto", "workers": 0, "frozen_picture": False},
        ),
    ],
)
def test_functions_keep_their_arguments_and_need_no_new_ones(function, positional, by_name):
    signature = inspect.signature(function)
    defaults = {name: parameter.default for name, parameter in signature.parameters.items()}
    assert list(defaults.items())[: len(positional)] == list(positional.items())
    assert defaults.items() >= by_name.items()
    signature.bind(*positional.values(), **by_name)


def test_classes_keep_their_fields():
    assert [each.name for each in dataclasses.fields(mario_ppo.Score)][: len(SCORE_KEYS)] == SCORE_KEYS
    assert mario_ppo.load(STORED_RUN).stages == ["1-3"]
    assert issubclass(mario_ppo.InputError, Exception) and issubclass(mario_ppo.RunError, Exception)
    assert mario_ppo.__version__ >= "0.1.0"


def test_settings_keep_their_names_sections_and_words():
    for section, names in RELEASE["settings"].items():
        assert {SETTINGS[name][0] for name in names} == {section}
    for name, words in RELEASE["words"].items():
        assert [checked_values({name: word})[name] for word in words] == words
    assert all(choose(preset).config() for preset in RELEASE["presets"])
    assert ENCODERS.keys() >= set(RELEASE["encoders"])


@pytest.mark.parametrize("command", RELEASE["flags"])
def test_commands_keep_their_flags(command, capsys):
    wanted = RELEASE["flags"][command]
    if command in ("train", "campaign", "bench"):
        wanted = wanted + ["--" + name.replace("_", "-") for names in RELEASE["settings"].values() for name in names]
    with pytest.raises(SystemExit, match="0"):  # any unknown flag is refused before the help is printed
        parse(command, ["--help", *wanted])
    assert "usage" in capsys.readouterr().out


def test_the_original_trainers_flags_are_still_taken(cli):
    for flag in RELEASE["original_flags"]:
        assert "cannot be 'x'" in cli("train", flag, "x")[2]


def test_a_run_keeps_its_summary_keys_and_columns(finished):
    assert summary(finished[0]).keys() >= summary(STORED_RUN).keys()
    for table in "metrics.csv", "eval.csv", "episodes.csv":
        assert rows(finished[0] / table)[0].keys() >= rows(STORED_RUN / table)[0].keys()
    assert list(rows(finished[0] / "metrics.csv")[0])[:3] == ["update", "steps", "seconds"]


def test_json_output_keeps_its_keys(cli, hasty):
    def printed(*words):
        return json.loads(cli(*words, "--json")[1])

    scored = printed("eval", "--checkpoint", hasty, "--mode", "greedy")
    assert scored.keys() >= {"backend", "solved", "results"}
    assert scored["results"][0].keys() >= set(SCORE_KEYS)

    game = printed("eval", "--full-game", "--checkpoint", hasty)
    assert game.keys() >= {"backend", "full_game"}
    assert game["full_game"].keys() >= {"ended", "stage", "stages_cleared", "lives", "attempts", "mode"}
    assert game["full_game"]["attempts"][0].keys() >= {"stage", "outcome", "x"}

    assert printed("replay", REPLAYS / "1-1.json").keys() >= {"outcome", "steps", "x", "ram_crc32", "screen_crc32"}

    (trained,) = printed("bench", "train", *flags(SMALL | {"total_steps": 128, "workers": 0}))["results"]
    shares = {f"{phase}_share" for phase in ("emulation", "inference", "update", "waiting")}
    assert trained.keys() >= {"backend", "device", "steps_per_second", "evaluator_cores", "peak_megabytes", *shares}


def test_the_gymnasium_environment_keeps_its_id_spaces_and_info():
    assert importlib.import_module("mario_ppo.gym").ENV_ID == "MarioPPO-v0"
    env = gymnasium.make("mario_ppo.gym:MarioPPO-v0", world=1, stage=2, preset="fast", render_mode="rgb_array")
    observation, info = env.reset(seed=0)
    assert (observation.shape, observation.dtype, env.action_space.n) == ((2, 48, 64), "uint8", 7)
    assert info.keys() >= {"x", "cleared"}
