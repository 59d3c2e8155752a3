"""A user's own encoder, loss and reward. The parts that work are those on the page about extending."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

import mario_ppo
from mario_ppo.runs.checkpoint import read_checkpoint
from tests.helpers import train_here
from tests.running import SMALL, flags, outcome, rows, summary

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")
PARTS = {"encoder": "mine:Tiny", "extra_loss": "mine:feature_size=1", "extra_reward": "mine:in_the_air=0.01"}
MORE_PARTS = """

class Pretrained(Tiny):
    def __init__(self, shape, hidden):
        super().__init__(shape, hidden)
        nn.init.constant_(self.convolution.weight, 0.25).requires_grad_(False)
        self.noise, self.spare = nn.Dropout(), nn.Linear(hidden, 1)
        nn.init.zeros_(self.spare.weight)

    def forward(self, pictures):
        assert pictures.dtype == torch.uint8
        return self.noise(super().forward(pictures))


def with_own_layer(batch):
    entropy = batch.distribution.entropy() + batch.distribution.log_prob(batch.actions)
    return (batch.encoder.spare(batch.features)[:, 0] - batch.returns - entropy).square().mean()


def too_narrow(shape, hidden):
    return Tiny(shape, hidden - 1)


def features(batch):
    return batch.features
"""
REWARDS = """
def moved(step):
    return step.after.x - step.before.x


def broken(step):
    return step.after.x + 1 // 0


def forgetful(step):
    step.after.x
"""


@pytest.fixture(autouse=True)
def their_folder(tmp_path, monkeypatch):
    """The current folder has their files. As under the mario-ppo command, it is not on Python's path."""
    (tmp_path / "mine.py").write_text(re.findall(r"```python\n(.*?)```", PAGE, re.S)[0] + MORE_PARTS)
    (tmp_path / "my_rewards.py").write_text(REWARDS)
    (tmp_path / "my_faulty.py").write_text("import a_library_that_is_missing")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    yield
    for name in "mine", "my_rewards":
        sys.modules.pop(name, None)


def train(cli, *words, **values):
    """Without overlap, whose thread may call a reward, and so import it, just after the run has ended."""
    return cli(
        "train",
        "--run-dir",
        "run",
        *flags(SMALL | {"workers": 0, "overlap": False, "total_steps": 128} | values),
        *words,
    )


@pytest.mark.parametrize(("workers", "updates"), [(0, 8), pytest.param(2, 12, marks=pytest.mark.slow)])
def test_three_parts_train_resume_exactly_and_play(tmp_path, workers, updates):
    values = PARTS | {"progress_reward": 0, "death_penalty": 0}
    train_here(tmp_path / "whole", updates, **values)
    for stop in updates // 2, updates:
        train_here(tmp_path / "run", stop, workers=workers, **values)
    assert outcome(tmp_path / "run") == outcome(tmp_path / "whole")
    logged = rows(tmp_path / "run" / "metrics.csv")
    assert float(logged[-1]["extra_loss_feature_size"]) < float(logged[0]["extra_loss_feature_size"])
    assert float(logged[-1]["reward_total"]) > 0

    agent = mario_ppo.load("run", **PARTS)
    env = agent.make_env()
    observation, rewards = env.reset()[0], set()
    for _ in range(20):
        observation, reward, *_ = env.step(agent.act(observation))
        rewards.add(round(reward, 6))
    assert rewards == {0, 0.01}


def test_nothing_is_imported_on_a_checkpoints_word(cli, tmp_path):
    every_flag = "--encoder mine:Tiny --extra-loss mine:feature_size=1 --extra-reward mine:in_the_air=0.01"
    assert train(cli, **PARTS)[1].count(every_flag) == 2  # in the commands to go on and to score
    del sys.modules["mine"]
    for command in (
        "eval --checkpoint run",
        "eval --checkpoint run --full-game",
        "eval --checkpoint builtin:stages --stages 1-1 --assist run --assist-until-x 50",
        "export --checkpoint run",
        "publish --checkpoint run --repo me/mine --out shown",
        "train --resume run",
        "train --resume run --init-from run",
        "train --init-from run",
    ):
        code, _, errors = cli(*command.split())
        assert (code, "if you trust it, add --encoder 'mine:Tiny'" in errors) == (2, True), command
    assert "add --extra-loss 'mine:feature_size=1' --extra-reward" in train(cli, "--resume", encoder="mine:Tiny")[2]
    assert cli("info", "run")[0] == 0
    assert "mine" not in sys.modules


def test_a_policy_plays_without_its_extra_reward_unless_that_is_named(cli, hasty, tmp_path):
    extras = {"extra_reward": "my_rewards:moved=0.5", "extra_loss": "mine:features=1"}
    train_here(tmp_path / "run", 0, init_from=hasty, overlap=False, **extras)
    del sys.modules["mine"], sys.modules["my_rewards"]
    plain = mario_ppo.load("run").score("greedy")
    assert "add --extra-reward 'my_rewards:moved=0.5'" in cli("eval", "--checkpoint", "run", "--mode", "greedy")[2]
    assert not {"mine", "my_rewards"} & sys.modules.keys()
    paid = mario_ppo.load("run", extra_reward="my_rewards:moved").score("greedy")
    assert paid.mean_return - plain.mean_return == pytest.approx(0.5 * (plain.mean_x - 40))  # Mario starts at 40
    with pytest.raises(mario_ppo.InputError, match="not trained with my_rewards:broken"):
        mario_ppo.load("run", extra_reward="my_rewards:broken")


@pytest.mark.parametrize("twice", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_encoders_own_weights_are_kept_and_a_loss_trains_its_layers(tmp_path, twice):
    values = {"encoder": "mine:Pretrained", "extra_loss": "mine:with_own_layer=1", "normalize_observations": True}

    def trained(name):
        train_here(tmp_path / name, 2, weight_decay=0.1, **values)
        weights = read_checkpoint(tmp_path / name / "checkpoints" / "latest.safetensors").weights
        return {name.removeprefix("trunk.encoders.0.module."): array for name, array in weights.items()}

    weights = trained("run")
    assert (weights["convolution.weight"] == 0.25).all()
    assert weights["spare.weight"].any()
    if twice:  # its dropout must draw no random numbers
        assert np.array_equal(weights["linear.weight"], trained("again")["linear.weight"])


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"encoder": "absent:net"}, "folder that holds absent.py"),
        ({"encoder": "mine.py:"}, "give MODULE:NAME"),
        ({"encoder": "mine:tiny"}, "did you mean Tiny?"),
        ({"encoder": "mine:too_narrow"}, "floats of shape (2, 8)"),
        ({"extra_loss": "mine:feature_size"}, "give MODULE:NAME=WEIGHT"),
        ({"extra_reward": "mine:in_the_air=nan"}, "give MODULE:NAME=WEIGHT"),
        ({"extra_reward": "my_rewards:absent=1"}, "has no function absent"),
    ],
)
def test_a_wrong_name_is_one_line_and_starts_no_run(cli, tmp_path, values, words):
    code, _, errors = train(cli, **values)
    assert (code, words in errors, errors.count("\n"), (tmp_path / "run").exists()) == (2, True, 1, False), errors


def test_an_error_in_a_worker_shows_their_traceback_and_the_run_resumes_once_mended(cli, tmp_path):
    code, _, errors = train(cli, extra_reward="my_rewards:broken=1", workers=1)
    assert (code, errors.count("Traceback"), errors.count('File "'), "replacing" in errors) == (1, 1, 1, False), errors
    assert 'my_rewards.py", line 7, in broken' in errors
    assert errors.splitlines()[-1].startswith("error: your code in my_rewards:broken raised ZeroDivisionError")
    sys.modules["my_rewards"].broken = sys.modules["my_rewards"].moved
    assert train(cli, "--resume", extra_reward="my_rewards:broken=1")[0] == 0
    assert summary(tmp_path / "run")["steps"] == 128


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"encoder": "my_faulty:net"}, "No module named 'a_library_that_is_missing'"),
        ({"encoder": "mine:feature_size"}, "takes 1 positional argument"),
        ({"extra_loss": "mine:features=1"}, "return a tensor of one number"),
        ({"extra_loss": "mine:in_the_air=1"}, "in in_the_air"),
        ({"extra_reward": "my_rewards:forgetful=1"}, "gave None"),
    ],
)
def test_other_errors_in_their_code_are_shown_as_theirs(cli, values, words):
    code, _, errors = train(cli, **values)
    assert (code, words in errors, errors.splitlines()[-1].startswith("error: your ")) == (1, True, True), errors
    assert mario_ppo.__path__[0] not in errors
