import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import mario_ppo
from mario_ppo.evaluation.scoring import is_solved, wilson_interval
from tests.test_docs import examples


@pytest.fixture(scope="module")
def agent():
    return mario_ppo.load("builtin:stages", stage="1-1")


def run_right(observations):
    return np.ones(len(observations), int)


def test_an_agents_own_act_gets_evals_greedy_result(agent, cli):
    (row,) = json.loads(cli("eval", "--checkpoint", agent.file, "--mode", "greedy", "--json")[1])["results"]
    score = mario_ppo.score(agent.act, "greedy")
    assert json.loads(json.dumps(score.to_json())) == row
    (played,) = row["played"]
    assert (played["outcome"], played["cause"], row["mean_share"]) == ("cleared", None, 1)
    assert 0 <= 4 * row["mean_steps"] - played["frames"] < 4 and row["mean_score"] == played["score"]

    settings = {name: agent.settings[name] for name in ("view", "colour", "past_actions")}
    wrapped = mario_ppo.score(lambda seen: agent.act(seen, greedy=True), "greedy", stage="1-1", **settings)
    assert wrapped == score


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["sampled", "sticky"])
def test_and_its_rates_within_chance(mode):
    agent = mario_ppo.load("builtin:game", stage="8-2")
    scores = mario_ppo.score(agent.act, mode), agent.score(mode)
    lows, highs = zip(*(wilson_interval(round(100 * score.clear_rate), 100) for score in scores), strict=True)
    assert 0.2 < max(lows) < min(highs)


def test_a_sets_levels_are_played_in_turn_and_never_solved(cli, tmp_path):
    levels, names = "generated:4..6", [f"generated:{number}" for number in (4, 5, 6)]
    agent = mario_ppo.load("builtin:game")
    how = "--levels", levels, "--mode", "greedy", "--workers", 0, "--map", tmp_path / "map.pdf", "--json"
    (row,) = json.loads(cli("eval", "--checkpoint", "builtin:game", *how)[1])["results"]
    assert [each["level"] for each in row["played"]] == names and row["clear_interval"][0] < row["clear_interval"][1]
    score = mario_ppo.score(agent.act, "greedy", levels=levels)
    assert json.loads(json.dumps(score.to_json())) == row
    perfect = [dataclasses.replace(score, mode=mode, episodes=100, clear_rate=1) for mode in ("sampled", "sticky")]
    assert is_solved(perfect) is None
    assert "needs one" in cli("eval", "--checkpoint", "builtin:stages", "--levels", levels)[2]


def test_the_mode_decides_how_episodes_go_whatever_the_settings_say():
    plain = mario_ppo.score(run_right, "sticky", episodes=4)
    assert mario_ppo.score(run_right, "sticky", episodes=4, world=1, stage=1, sticky=0, stall_steps=1) == plain
    assert {each.cause for each in plain.played} == {"goomba"} and 0.08 < plain.mean_share < 0.11
    assert not plain.helped_by_ram


@pytest.mark.parametrize(("kind", "shape"), [("screen", (240, 256, 3)), ("ram", (2048,)), ("tiles", (4, 32, 32))])
def test_it_is_shown_what_the_environment_shows(kind, shape):
    import gymnasium

    seen = []
    score = mario_ppo.score(lambda batch: seen.append(batch) or run_right(batch), "greedy", observation=kind)
    env = gymnasium.make("mario_ppo.gym:MarioPPO-v0", observation=kind, idle_frames=0, sticky=0)
    shown = [env.reset()[0], env.step(1)[0]]
    assert shown[0].shape == shape and np.array_equal(np.concatenate(seen[:2]), shown)
    assert score.helped_by_ram == (kind != "screen")


def test_with_reset_each_episode_keeps_its_row():
    def act(batch):
        sizes.append(len(batch))
        return np.array([1, 2, 1])

    sizes, resets = [], []
    score = mario_ppo.score(act, episodes=3, reset=lambda: resets.append(len(sizes)), actions=[0, 0x82, 0x80])
    assert set(sizes) == {3} and resets == [0]
    assert score.played[1].frames > score.played[0].frames + 20  # it alone walks


@pytest.mark.parametrize(
    ("act", "how", "message"),
    [
        (lambda batch: 1, {}, "not in the action space"),
        (None, {}, "must be functions"),
        (run_right, {"mode": "best"}, "greedy, sampled"),
        (run_right, {"stages": "1-1,1-2"}, "one stage"),
        (run_right, {"lr": 1}, "no setting 'lr'"),
        (run_right, {"map": "map.jpg"}, ".png or .pdf"),
    ],
)
def test_bad_input_is_named(act, how, message):
    with pytest.raises(mario_ppo.InputError, match=message):
        mario_ppo.score(act, **how | {"episodes": 2})


def test_the_example_scores_and_draws_without_torch(tmp_path):
    (code,) = (code for code in examples("python.md") if "def hop" in code)
    script = f"{code}\nimport sys; assert 'torch' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "goomba" in done.stdout and Image.open(tmp_path / "hop.png").width > 1000


def test_an_agent_gives_its_probabilities_and_value(agent):
    env = agent.make_env(clear_reward=100, sticky=0.25)
    seen = env.reset(seed=0)[0]
    batch = {name: np.stack([array] * 400) for name, array in seen.items()}
    chances = agent.probabilities(seen)
    assert chances.sum() == pytest.approx(1) and chances.argmax() == agent.act(seen, greedy=True)
    assert np.bincount(agent.act(batch), minlength=7) / 400 == pytest.approx(chances, abs=0.08)
    assert agent.value(batch) == pytest.approx([agent.value(seen)] * 400, rel=1e-3) and agent.value(seen) > 0
    assert (env.spec.kwargs["clear_reward"], env.unwrapped._batch.task.game.sticky) == (100, 0.25)


def keep(step):
    keep.steps.append(step)
    return step.action


def test_a_reward_is_given_all_of_info_and_the_action(agent):
    keep.steps, env = [], agent.make_env(extra_reward=f"{__name__}:keep=10", progress_reward=0)
    env.reset()
    _, reward, *_, info = [env.step(action) for action in (1, 1, 2)][-1]
    step = keep.steps[-1]
    assert {name: getattr(step if name == "cleared" else step.after, name)[0] for name in info} == info
    assert (reward, step.before.y_pos[0] < step.after.y_pos[0]) == (20, True)
