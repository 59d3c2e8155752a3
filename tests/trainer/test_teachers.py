import copy
import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import mario_ppo
from mario_ppo.config import Config
from mario_ppo.errors import InputError
from mario_ppo.learning.algorithms import distillation
from mario_ppo.runs.checkpoint import read_checkpoint
from mario_ppo.trainer.inheritance import read_teachers
from tests.helpers import train_here
from tests.running import SMALL, rows

MODELS = Path(__file__).parents[2] / "models"


@pytest.fixture
def folder(tmp_path):
    """Two teachers who see the game differently."""
    (folder := tmp_path / "teachers").mkdir()
    shutil.copy(MODELS / "1-1.safetensors", folder)
    train_here(tmp_path / "other", 2, world=2, stage=2, colour="ink", lr=0.05)
    shutil.copy(tmp_path / "other" / "checkpoints" / "latest.safetensors", folder / "2-2.safetensors")
    return folder


@pytest.mark.parametrize(
    ("guide", "starts"), [("off", {"stage"}), pytest.param("on", {"stage", "route", "retry"}, marks=pytest.mark.slow)]
)
def test_each_step_is_advised_by_the_teacher_of_its_stage_at_a_temperature_of_1(
    folder, tmp_path, monkeypatch, guide, starts
):
    calls, advice = [], distillation.advice

    def noting(teachers, rollout, advantages):
        calls.append((copy.deepcopy(rollout), advice(teachers, rollout, advantages)))
        return calls[-1][1]

    monkeypatch.setattr(distillation, "advice", noting)
    values = SMALL | {"workers": 0, "guide": guide, "varied_starts": 0}
    mario_ppo.train(tmp_path / "run", teachers=folder, on_update=lambda metrics: metrics["update"] == 16, **values)
    assert starts == {row["start"] for row in rows(tmp_path / "run" / "episodes.csv")}

    given, levels = torch.cat([each for _, each in calls]), torch.cat([rollout.levels for rollout, _ in calls])
    assert set(levels.flatten().tolist()) == {0, 1}
    assert all(set(rollout.observations) == {"frames", "past_actions"} for rollout, _ in calls)
    for level, model in enumerate(read_teachers(Config().updated({"teachers": folder, "stages": "1-1,2-2"}))):
        views = [rollout.side_views[level] for rollout, _ in calls]  # the student sees as neither teacher does
        seen = {
            name: torch.cat([view[name][: SMALL["rollout_steps"]] for view in views]).flatten(0, 1) for name in views[0]
        }
        model.policy.temperature = 1
        agrees = torch.isclose(model.policy(seen).distribution.log_probs, given.flatten(0, 1), atol=1e-3).all(dim=1)
        assert agrees.tolist() == (levels.flatten() == level).tolist()


def test_a_teacher_sees_beside_the_student_what_it_would_see_alone():
    ways = {}, {"colour": "ink", "view": "lens", "past_actions": 0}, {"max_pool": True, "stack": 3, "colour": "rgb"}
    alone = [Config().updated(values).task for values in ways]
    views = tuple(task.observation for task in alone)
    tasks = [dataclasses.replace(alone[0], side_views=views[1:]), *alone]
    together = tasks[0].spec.allocate_views(3)
    others = [task.make(range(3), 0, task.spec.allocate(3)) for task in alone]
    envs = [tasks[0].make(range(3), 0, *together), *others]
    for env in envs:
        env.load()
    episodes = []
    for actions in np.random.default_rng(0).integers(1, 4, (100, 3)):
        steps = [env.step(actions) for env in envs]
        episodes += steps[0].episodes
        for view, other in zip(together, others, strict=True):
            for name, seen in other.observations.items():
                assert np.array_equal(view[name], seen)
    assert episodes


def test_a_student_learns_to_copy_and_plays_without_being_told_the_stage(tmp_path):
    small = {"consoles": 8, "rollout_steps": 32, "total_steps": 4096, "hidden": 32, "workers": 0, "eval_share": 0}
    for name, weight in ("taught", 1), ("untaught", 0):
        mario_ppo.train(tmp_path / name, teachers=MODELS / "1-1.safetensors", teacher_weight=weight, threads=1, **small)
    taught, untaught = (
        np.mean([float(row["teacher_loss"]) for row in rows(tmp_path / name / "metrics.csv")[-4:]])
        for name in ("taught", "untaught")
    )
    assert taught < 0.75 * untaught
    observation, _ = (agent := mario_ppo.load(tmp_path / "taught")).make_env().reset(seed=0)
    assert set(observation) == {"frames", "past_actions"}
    assert agent.act(observation) in range(agent.make_env().action_space.n)


def test_it_resumes_exactly_with_the_same_teachers_wherever_they_lie_and_with_no_others(folder, tmp_path):
    whole = train_here(tmp_path / "whole", 4, teachers=folder)
    train_here(run := tmp_path / "broken", 2, teachers=folder)
    assert read_checkpoint(run / "checkpoints" / "latest.safetensors").settings["stages"] == "1-1,2-2"
    moved = folder.rename(tmp_path / "moved")
    assert train_here(run, 4, teachers=moved)["weights_sha256"] == whole["weights_sha256"]

    shutil.copy(MODELS / "7-2.safetensors", moved / "2-2.safetensors")
    for teachers in moved, "":
        with pytest.raises(InputError, match=r"teachers cannot change.*same models"):
            train_here(run, 5, teachers=teachers)


def test_a_run_goes_on_when_an_upgrade_has_changed_its_built_in_teachers(tmp_path, caplog):
    values = {"teachers": "builtin:stages", "stages": "1-1", "workers": 0}
    train_here(tmp_path, 1, **values)
    stored = read_checkpoint(latest := tmp_path / "checkpoints" / "latest.safetensors")
    stored.about["teachers_sha256"] = "of an earlier release"
    latest.write_bytes(stored.to_bytes())
    assert [train_here(tmp_path, updates, **values)["update"] for updates in (2, 3)] == [2, 3]
    assert caplog.text.count("builtin:stages has new weights") == 1


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"frame_skip": 2}, "has frame_skip 4, and the student 2: leave out --frame-skip"),
        ({"stage": 3}, "has no 1-3.safetensors"),
        ({"algorithm": "a3c"}, "a3c does not use teachers"),
        ({"env": "CartPole-v1"}, "teachers is only for Mario"),
    ],
)
def test_teachers_that_do_not_fit_are_refused_before_anything_is_written(folder, tmp_path, values, cause):
    with pytest.raises(InputError, match=cause):
        mario_ppo.train(tmp_path / "run", teachers=folder, **values)
    assert not (tmp_path / "run").exists()


def test_a_teacher_with_memory_is_refused(tmp_path):
    train_here(tmp_path / "teacher", 1, lstm=True)
    with pytest.raises(InputError, match="have no LSTM"):
        train_here(tmp_path / "run", 1, teachers=tmp_path / "teacher")
