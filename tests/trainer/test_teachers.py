import dataclasses
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import mario_ppo
from mario_ppo.config import Config
from mario_ppo.errors import InputError
from mario_ppo.evaluation.sharpening import at_sharpness
from mario_ppo.game.observations import prefix_of
from mario_ppo.game.stages import Stage
from mario_ppo.learning.algorithms.distillation import Distillation
from mario_ppo.runs.checkpoint import read_checkpoint
from mario_ppo.trainer.teachers import read_teachers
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
def test_each_step_is_advised_by_the_unsharpened_teacher_of_its_stage(folder, tmp_path, monkeypatch, guide, starts):
    calls, advice = [], Distillation.advice

    def noting(self, observations):
        calls.append((observations, advice(self, observations)))
        return calls[-1][1]

    monkeypatch.setattr(Distillation, "advice", noting)
    values = SMALL | {"workers": 0, "guide": guide, "varied_starts": 0}
    mario_ppo.train(tmp_path / "run", teachers=folder, on_update=lambda metrics: metrics["update"] == 16, **values)
    assert starts == {row["start"] for row in rows(tmp_path / "run" / "episodes.csv")}

    seen = {name: torch.cat([each[name] for each, _ in calls]).flatten(0, 1) for name in calls[0][0]}
    given = torch.cat([each for _, each in calls]).flatten(0, 1)
    assert set(seen["stage"].flatten().tolist()) == {0, 5}
    teachers = read_teachers(Config().updated({"teachers": folder, "stages": "1-1,2-2"}))
    student = mario_ppo.load(tmp_path / "run")._model.config.observation
    for stage, index in (Stage(1, 1), 0), (Stage(2, 2), 5):
        teacher, prefix = teachers[stage].policy, prefix_of(teachers[stage].config.observation, student)
        teacher.load_weights(at_sharpness(read_checkpoint(folder / f"{stage}.safetensors"), 1))
        advised = teacher({name: seen[prefix + name] for name in teacher.spec.observations})
        agrees = torch.isclose(advised.distribution.log_probs, given, atol=1e-3).all(dim=1)
        assert agrees.tolist() == (seen["stage"][:, 0] == index).tolist()


def test_a_teacher_sees_beside_the_student_what_it_would_see_alone():
    ways = {}, {"colour": "ink", "view": "lens", "past_actions": 0}, {"max_pool": True, "stack": 3, "colour": "rgb"}
    alone = [Config().updated(values).task for values in ways]
    views = tuple(task.observation for task in alone)
    tasks = [dataclasses.replace(alone[0], teachers_views=views), *alone]
    together, *others = envs = [task.make(range(3), 0, task.spec.allocate(3)) for task in tasks]
    for env in envs:
        env.load()
    episodes = []
    for actions in np.random.default_rng(0).integers(1, 4, (100, 3)):
        steps = [env.step(actions) for env in envs]
        episodes += steps[0].episodes
        for view, other in zip(views, others, strict=True):
            for name, seen in other.observations.items():
                assert np.array_equal(together.observations[prefix_of(view, views[0]) + name], seen)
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
