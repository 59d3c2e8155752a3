"""What ends a run, and whether the command that it then prints goes on with it."""

import os
import shlex
import signal
import sys

import pytest

from mario_ppo.explore.search import Search
from mario_ppo.runs.display import Plotter
from mario_ppo.runs.recorder import Recorder
from tests.helpers import train_here
from tests.running import STEPS_PER_UPDATE, outcome, small_run, summary


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing them would take most of a test's time."""
    monkeypatch.setattr(Plotter, "draw", lambda _: None)


def printed_command(text):
    words = shlex.split(next(line for line in text.splitlines() if "To go on" in line).partition("To go on")[2])
    return words[words.index("train") :]


@pytest.mark.usefixtures("no_plots")
def test_either_budget_ends_a_search_and_the_run_resumes_exactly(tmp_path, monkeypatch):
    values, broken = {"stage": 4, "guide_patience": 60, "search_steps": 3000}, tmp_path / "broken"
    stopped = train_here(broken, 25, **values)
    assert (stopped["ended"], stopped["guide_used"]) == ("out of steps", False)
    assert 25 * STEPS_PER_UPDATE <= stopped["steps"] < 25 * STEPS_PER_UPDATE + 32 * 24
    assert stopped["steps"] == stopped["update"] * STEPS_PER_UPDATE + stopped["search_steps"]

    with monkeypatch.context() as patch:  # the first round of tries uses up the time
        real = Search.try_some
        patch.setattr(Search, "try_some", lambda s: (patch.setattr(Recorder, "seconds", 1000), real(s))[1])
        late = train_here(broken, 10**6, max_seconds=1000, **values)
    assert (late["ended"], late["update"], late["search_steps"] > 0) == ("out of time", stopped["update"], True)

    for folder in broken, tmp_path / "whole":
        assert train_here(folder, 75, max_seconds=0, **values)["search_steps"] >= 3000
    assert outcome(broken) == outcome(tmp_path / "whole")


@pytest.mark.usefixtures("no_plots")
def test_the_commands_printed_for_a_game_from_a_module_work(cli, tmp_path, monkeypatch):
    env = "gymnasium.envs:CartPole-v1"
    words = ["--consoles", 2, "--rollout-steps", 8, "--epochs", 1, "--workers", 0, "--eval-share", 0, "--threads", 1]
    with monkeypatch.context() as patch:
        patch.setattr(Recorder, "record_update", lambda *_: signal.raise_signal(signal.SIGINT))
        patch.setattr("mario_ppo.runs.display.Display.show", lambda *_: None)
        code, _, errors = cli("train", "--env", env, "--run-dir", tmp_path, "--total-steps", 16, *words)
    assert code == 130
    code, output, _ = cli(*printed_command(errors))
    assert (code, summary(tmp_path)["steps"]) == (0, 16)
    assert (cli(*printed_command(output))[0], summary(tmp_path)["steps"]) == (0, 32)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_folder_whose_name_is_not_text_trains_and_is_plotted(cli, tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    assert (cli(*small_run(folder, 2, workers=0))[0], summary(folder)["update"]) == (0, 2)
    assert cli("plot", folder, "--out", folder / "plot.pdf")[0] == 0


@pytest.mark.usefixtures("no_plots")
def test_the_default_preset_is_refused_by_name_on_a_run_of_another(cli, tmp_path):
    assert cli(*small_run(tmp_path, 0, workers=0), "--preset", "classic")[0] == 0
    code, _, errors = cli("train", "--resume", tmp_path, "--preset", "fast")
    assert (code, "the preset fast conflicts with this run, as actions cannot change" in errors) == (2, True)


@pytest.mark.usefixtures("no_plots")
def test_a_folder_gives_its_best_policy_only_if_that_was_compared_with_the_newest(cli, tmp_path):
    small = "--consoles", 4, "--rollout-steps", 32, "--epochs", 1, "--workers", 0, "--threads", 1
    assert cli("train", "--env", "CartPole-v1", "--run-dir", tmp_path, "--total-steps", 128, *small)[0] == 0
    scoring = "eval", "--checkpoint", tmp_path, "--episodes", 1, "--workers", 0
    assert "best.safetensors" in cli(*scoring)[1]
    assert cli("train", "--resume", tmp_path, "--eval-share", 0, "--total-steps", 512)[0] == 0
    _, output, errors = cli(*scoring)
    assert "latest.safetensors" in output and "512" in output.splitlines()[0]
    assert "never compared" in errors
