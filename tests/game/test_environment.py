import dataclasses

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mario_ppo.config import Config
from mario_ppo.config.presets import PRESETS
from mario_ppo.game import consoles
from mario_ppo.game.actions import ACTION_SETS, DOWN, LEFT, RIGHT, A, B
from mario_ppo.game.memory import X_PAGE
from mario_ppo.game.replay import read_replay
from mario_ppo.game.stages import Stage, Stages
from tests.parity import ONLY, REPLAYS

CALM = {"actions": "complex", "idle_frames": 0, "sticky": 0, "varied_starts": 0}
COMPLEX = ACTION_SETS["complex"]


def make(slots=range(1), seed=0, states=None, **values):
    task = Config().updated(CALM | values).task
    env = task.make(slots, seed, task.spec.allocate(len(slots)))
    env.load(states)
    return env


def play(env, buttons):
    """Gives the rewards, and the first episode to end."""
    rewards = []
    for pressed in buttons:
        step = env.step(np.array([COMPLEX.index(pressed)]))
        rewards.append(float(step.rewards[0]))
        if step.episodes:
            return rewards, step.episodes[0]
    return rewards, None


def route(name):
    return read_replay(REPLAYS / f"{name}.json").buttons


@pytest.mark.parametrize(("world", "stage", "x"), [(1, 1, 3161), (1, 4, 2260)])
def test_a_clear_at_the_flag_or_the_axe_pays_once_and_ends_the_episode(world, stage, x):
    env = make(world=world, stage=stage, progress_reward=0, clear_reward=7, stall_steps=0)
    rewards, episode = play(env, route(f"{world}-{stage}"))
    assert rewards[-1] == sum(rewards) == episode.reward == 7
    assert (episode.stage, episode.cleared, episode.x) == (Stage(world, stage), True, x)
    assert episode.last_observation is None


def test_a_death_is_charged_once_and_is_no_truncation():
    rewards, episode = play(make(progress_reward=1, paid_speed=0, death_penalty=50), [RIGHT | B] * 100)
    assert str(episode.outcome) == "died"
    assert episode.last_observation is None
    assert sum(rewards) == episode.x - 40 - 50


@pytest.mark.parametrize("limit", [{"stall_steps": 9}, {"stall_steps": 0, "max_episode_steps": 9}])
def test_a_stall_or_the_cap_truncates_with_the_true_last_observation(limit):
    env, unlimited = make(**limit), make(stall_steps=0)
    rewards, episode = play(env, [A] * 20)
    play(unlimited, [A] * 9)
    assert (episode.steps, str(episode.outcome), sum(rewards)) == (9, "unfinished", 0)
    assert np.array_equal(episode.last_observation["frames"], unlimited.observations["frames"][0])
    assert np.array_equal(env.observations["frames"], make().observations["frames"])


def test_ground_covered_twice_pays_nothing():
    env, xs, paid = make(progress_reward=1, paid_speed=0), [], 0
    for buttons in [RIGHT] * 10 + [LEFT] * 14 + [RIGHT] * 22:
        paid += play(env, [buttons])[0][0]
        xs.append(env.consoles.facts(ONLY).x[0])
    assert min(xs[12:]) < max(xs[:12]) < max(xs)
    assert paid == max(xs) - 40


@pytest.mark.parametrize("frame_skip", [2, 4])
def test_running_pays_no_more_than_the_paid_speed(frame_skip):
    whole, limited = (
        play(make(progress_reward=1, paid_speed=speed, frame_skip=frame_skip), [RIGHT | B] * (80 // frame_skip))[0]
        for speed in (0, 2)
    )
    assert min(whole) < 2 * frame_skip < max(whole)
    assert limited == [min(pixels, 2 * frame_skip) for pixels in whole]


def test_a_set_back_ends_nothing_and_the_way_back_pays_nothing():
    env = make(world=1, stage=4, progress_reward=1)
    env.state.furthest[0] += 1024
    rewards, episode = play(env, route("1-4")[:30])
    assert episode is None
    assert env.consoles.emulator.ram[0, X_PAGE] > 0
    assert sum(rewards) == 0


def test_a_pipe_pays_for_the_walking_and_not_for_the_leap():
    rewards, episode = play(make(progress_reward=1, paid_speed=0, clear_reward=0), route("1-1"))
    assert max(rewards) <= 20
    assert 1500 < episode.reward < 2000  # the pipe skips half the stage


def test_each_reward_weight_pays_for_its_own_term():
    nothing = {"progress_reward": 0, "clear_reward": 0, "stall_steps": 0}
    ticks = -sum(play(make(**nothing, time_penalty=1), [0] * 30)[0])
    assert ticks in (5, 6)  # the clock ticks every 21 to 24 frames
    env = make(**nothing, score_reward=1)
    points = sum(play(env, route("1-1")[:150])[0])
    assert points == env.consoles.facts(ONLY).score[0] > 0
    walk = [RIGHT] * 10 + [LEFT] * 14
    env = make(progress="velocity", progress_reward=1)
    assert sum(play(env, walk)[0]) == env.consoles.facts(ONLY).x[0] - 40


def test_the_classic_observation_is_the_recipe_done_with_opencv():
    env, screens = make(**PRESETS["classic"] | CALM), []

    def small(screen):
        return cv2.resize(cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY), (84, 84))

    first = small(env.screen(0))
    assert np.array_equal(env.observations["frames"][0], [first] * 4)
    env.consoles.listeners.append(lambda *_: screens.append(small(env.screen(0))))
    play(env, [RIGHT | A] * 3)
    assert np.array_equal(env.observations["frames"][0], [first, *np.maximum(screens[2::4], screens[3::4])])


def test_past_actions_are_the_chosen_ones_oldest_first():
    env = make(past_actions=3, sticky=1)
    play(env, [LEFT, DOWN])
    assert [np.flatnonzero(row).tolist() for row in env.observations["past_actions"][0]] == [[], [6], [10]]


def test_sticky_frames_keep_the_last_buttons_a_quarter_of_the_time():
    env, pressed = make(range(32), sticky=0.25), []
    env.consoles.listeners.append(lambda _, buttons: pressed.append(buttons))
    for step in range(40):
        env.step(np.full(32, COMPLEX.index((A, B | LEFT)[step % 2])))
    pressed, wanted = np.array(pressed), np.repeat([A, B | LEFT] * 20, 4)[:, None]
    stuck = pressed[1:] != wanted[1:]
    assert (pressed[1:] == pressed[:-1])[stuck].all()
    assert stuck.sum() / (pressed[:-1] != wanted[1:]).sum() == pytest.approx(0.25, abs=0.03)


def test_idle_starts_cover_the_whole_range():
    assert {state.idle_frames for state in make(range(300), idle_frames=30).states()} == set(range(31))


NOISY = {"idle_frames": 30, "sticky": 0.25, "stall_steps": 6}


@given(st.integers(0, 1000), st.integers(0, 25), st.integers(0, 2))
def test_a_console_rebuilt_from_its_state_in_another_batch_goes_on_the_same(seed, before, slot):
    actions = np.random.default_rng(seed).integers(12, size=(before + 8, 3))
    env = make(range(3), seed, **NOISY)
    for row in actions[:before]:
        env.step(row)
    alone = make(range(slot, slot + 1), seed, env.states()[slot : slot + 1], **NOISY)
    for row in actions[before:]:
        assert env.step(row).rewards[slot] == alone.step(row[slot : slot + 1]).rewards[0]
        assert np.array_equal(env.observations["frames"][slot], alone.observations["frames"][0])


@pytest.mark.parametrize("preset", PRESETS)
def test_both_backends_give_the_same_steps(preset):
    native, reference = (make(**PRESETS[preset] | CALM | NOISY, backend=name) for name in ("native", "nes-py"))
    for action in np.random.default_rng(0).integers(12, size=(40, 1)):
        assert native.step(action).rewards == reference.step(action).rewards
        assert np.array_equal(native.observations["frames"], reference.observations["frames"])
    assert native.states() == reference.states()
    assert native.states()[0].number > 0


def in_the_air(step):
    return ~step.after.on_ground


@pytest.mark.parametrize(
    "more",
    [
        {"extra_reward": [f"{__name__}:in_the_air=0.1"]},
        {"extra_reward": [f"{__name__}:in_the_air=-0.1"]},
        {"time_penalty": 1},
        {"score_reward": 1},
        {"progress_reward": 0},
    ],
)
def test_progress_which_sets_the_discount_depends_on_no_reward(more):
    plain, paid = make(stall_steps=0), make(stall_steps=0, **more)
    steps = [[env.step(np.array([COMPLEX.index(each)])) for each in route("1-1")[:150]] for env in (plain, paid)]
    (rewards, progress), (other_rewards, other_progress) = (
        [[s.rewards[0] for s in own], [s.progress[0] for s in own]] for own in steps
    )
    assert rewards != other_rewards
    assert progress == other_progress == pytest.approx([reward / (0.016 * 6) for reward in rewards])
    assert {0, 1} < set(progress)


@pytest.mark.parametrize("backend", ["native", pytest.param("nes-py", marks=pytest.mark.slow)])
def test_each_console_of_a_batch_may_play_on_another_cartridge(backend):
    levels = Stages((Stage(1, 1), Stage(1, 1, "lost-levels")))
    task = dataclasses.replace(Config().updated(CALM | {"stall_steps": 3, "backend": backend}).task, levels=levels)
    mixed, *alone = envs = [
        task.make(slots, 0, task.spec.allocate(len(slots)))
        for slots in (range(4), *(range(n, n + 1) for n in range(4)))
    ]
    played = set()
    for env in envs:
        env.load()
    for actions in np.random.default_rng(0).integers(12, size=(25, 4)):
        played.add(tuple(mixed.step(actions).levels))
        for slot, env in enumerate(alone):
            env.step(actions[slot : slot + 1])
            assert np.array_equal(env.observations["frames"][0], mixed.observations["frames"][slot])
            assert np.array_equal(env.consoles.emulator.ram[0], mixed.consoles.emulator.ram[slot])
    assert len(played) > 2 and any(len(set(levels)) == 2 for levels in played)


def test_the_snapshots_of_starts_are_bounded_and_dropping_one_changes_nothing(monkeypatch):
    whole = make(range(40), stages="1-1,2-1,3-1", idle_frames=30)
    monkeypatch.setattr(consoles, "_MOST_KNOWN_STARTS", 5)
    bounded = make(range(40), stages="1-1,2-1,3-1", idle_frames=30)
    assert len(bounded.consoles._known_starts) == 5 < len(whole.consoles._known_starts)
    assert np.array_equal(bounded.consoles.emulator.ram, whole.consoles.emulator.ram)
