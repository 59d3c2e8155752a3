import dataclasses
import pickle
import re

import pytest
import torch

from mario_ppo.runs.checkpoint import read_checkpoint
from mario_ppo.workers.child import Child


class RunsCode:
    def __reduce__(self):
        return open, ("code was run", "w")


@pytest.fixture
def files(tmp_path, monkeypatch, finished):
    latest = finished[0] / "checkpoints" / "latest.safetensors"
    stored = read_checkpoint(latest)
    claims = {"hidden": 8192, "height": 240, "width": 256, "encoder": "nature"}
    contents = {
        "empty": b"",
        "cut": latest.read_bytes()[:-9],
        "text": b"not a checkpoint at all",
        "pickle": pickle.dumps(RunsCode(), 2),
        "huge": dataclasses.replace(stored, settings=stored.settings | claims).to_bytes(),
        "future": dataclasses.replace(stored, settings=stored.settings | {"novelty": 1}).to_bytes(),
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    torch.save({"conv1.weight": RunsCode()}, tmp_path / "zipped")
    (tmp_path / "run").symlink_to(finished[0])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Child, "__init__", lambda *_: pytest.fail("a process was started"))
    return lambda: {p: p.stat().st_mtime_ns for top in (tmp_path, finished[0]) for p in top.rglob("*") if p.is_file()}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian", "did you mean train"),
        ("train --gama 0.9", "did you mean --gamma"),
        ("train --lr", "--lr: expected one argument"),
        ("train 1-1", "did not expect '1-1'"),
        ("train --world 9", "world cannot be '9'.*1 to 8"),
        ("train --stage 0", "1 to 4"),
        ("train --gamma 1.5", "0 to 1"),
        ("train --lr nan", "finite"),
        ("train --total-steps -5", "0 or more"),
        ("train --preset fats", "fast or classic"),
        ("train --encoder natrue", "did you mean nature"),
        ("train --encoder nature --height 8", "too small"),
        ("train --minibatches 1e6", "lower minibatches"),
        ("train --clear-reward 0 --death-penalty 0", "must outscore"),
        ("train --consoles 60000 --rollout-steps 1e6", r"needs [\d,.]+ GB.*lower consoles"),
        ("train --algorithm sac", "ppo or a3c or ddpg or td3"),
        ("train --algorithm a3c --epochs 2", "a3c does not use epochs, which is for ppo"),
        ("train --algorithm a3c --preset classic", "a3c does not use .*the preset"),
        ("train --algorithm a3c --optimizer muon", "cannot use muon"),
        ("train --algorithm a3c --workers 3", "set actor_learners"),
        ("train --n-steps 3", "ppo does not use n_steps, which is for ddpg, td3"),
        ("train --resume run --actor-learners 2", "ppo does not use actor_learners"),
        ("train --resume run --algorithm a3c", "algorithm cannot change"),
        ("train --algorithm td3", "continuous actions.*1-1 has discrete"),
        ("train --algorithm ddpg --env tests.other_games.games:Mixed-v0", "has unbounded"),
        ("train --algorithm td3 --env Pendulum-v1 --lstm", "td3 does not use lstm"),
        ("train --algorithm td3 --env Pendulum-v1 --buffer-size 1e13", r"needs [\d,.]+ GB.*lower buffer_size to \d"),
        ("train --algorithm td3 --env Pendulum-v1 --buffer-size 100", "raise buffer_size to 132"),
        ("train --algorithm td3 --env Pendulum-v1 --parameter-noise-target 0.2", "add --parameter-noise"),
        ("train --algorithm td3 --env Pendulum-v1 --init-from run", "td3 cannot use a network of ppo"),
        ("campaign --algorithm a3c --sweep epochs=1,2", "a3c does not use epochs"),
        ("train --device cuda:99", "no CUDA GPU|no cuda:99"),
        ("train --device tpu", "no device 'tpu'"),
        ("train --config nowhere.toml", "cannot read the config file"),
        ("train --run-dir text/below", "cannot write to"),
        ("train --run-dir text", "cannot write to"),
        ("train --run-dir run", "add --resume"),
        ("train --resume", "needs one run folder"),
        ("train --resume nowhere", "no run to resume"),
        ("train --resume run --gamma 0.5", "gamma cannot change"),
        ("train --resume run --preset classic", "cannot change"),
        ("train --init-from run --hidden 9", "do not fit"),
        ("train --run-dir ~nobody-at-all/run", "no such user"),
        (f"train --run-dir {'x' * 300}", "cannot write to"),
        (f"eval --checkpoint {'x' * 300}", "cannot read"),
        ("train --init-from empty", "is empty"),
        ("eval", "add --checkpoint"),
        ("eval --checkpoint nowhere", "cannot read the checkpoint"),
        ("eval --checkpoint .", "no checkpoint in"),
        ("eval --checkpoint empty", "is empty"),
        ("eval --checkpoint cut", "truncated"),
        ("eval --checkpoint text", "not a mario-ppo checkpoint"),
        ("eval --checkpoint pickle", "not a mario-ppo checkpoint"),
        ("eval --checkpoint zipped", "not a mario-ppo checkpoint"),
        ("eval --checkpoint huge", "do not fit"),
        ("eval --checkpoint future", "newer"),
        ("eval --checkpoint run --world 2", "go together"),
        ("eval --checkpoint run --video clip.avi", r"\.mp4 or \.gif"),
        ("eval --saved_path . --full-game", "--full-game does not go with --saved_path"),
        ("eval --saved_path . --stages 1-1", "--stages does not go with --saved_path"),
        ("eval --checkpoint run --tau 1", "no option --tau"),
        ("replay", "no replay file"),
        ("replay text", "not JSON"),
        ("train --stages 1-1,9-9", "no stage '9-9'"),
        ("train --stages 1-1,1-2 --world 3", "one or the other"),
        ("train --rom lost-levels --world 5", "5-1 of lost-levels cannot be loaded"),
        ("campaign --rom lost-levels --stages 1-1,8-4", "8-4 of lost-levels cannot be loaded"),
        ("search --rom lost-levels --world 6 --out route.json", "6-1 of lost-levels cannot be loaded"),
        ("eval --checkpoint run --rom lost-levels --world 7 --stage 2", "7-2 of lost-levels cannot be loaded"),
        ("eval --checkpoint run --rom lost-levels --full-game", "no full game"),
        ("train --resume run --rom lost-levels", "rom cannot change"),
        ("train --env CartPole-v1 --rom lost-levels", "only for Mario"),
        ("train --env CartPole-v1 --colour motion", "only for Mario"),
        ("train --stages 1-1,1-2 --eval-stages 1-2,1-3", "trains on 1-2"),
        ("train --eval-stages 1-2 --eval-share 0", "needs? the evaluator"),
        ("train --eval-stages 1-5", "no stage '1-5'"),
        ("train --guide on --backend nes-py", "guide needs the native backend"),
        ("train --guide-from text", "not JSON"),
        ("train --assist run", "go together"),
        ("train --assist run --assist-until-x 3000", "gets no further than"),
        ("train --critic-lr 0.1", "add --separate-critic"),
        ("train --lstm --consoles 2", "whole consoles"),
        ("train --pretrained", "add --encoder resnet18"),
        ("train --clip-range-min 0.5", "above clip_range_max"),
        ("train --env CartPol-v1", "Did you mean: `CartPole`"),
        ("train --env CartPole-v1 --env-arg speed=2", "unexpected keyword argument 'speed'"),
        ("train --env CartPole-v1 --env-arg speed", "KEY=VALUE"),
        ("train --env CartPole-v1 --world 1", "world is only for Mario"),
        ("train --env CartPole-v1 --preset classic", "only for Mario"),
        ("train --env nowhere:Game-v0", "No module named 'nowhere'"),
        ("train --env tests.other_games.games:Buttons-v0", "MultiBinary actions are not supported"),
        ("train --env tests.other_games.games:Words-v0", "Text observations are not supported"),
        ("train --env retro/Airstriker-Genesis-v0", "--env-buttons go together"),
        ("train --env-arg a=1", "add --env"),
        ("eval --checkpoint run --assist run", "go together"),
        ("eval --checkpoint run --full-game --overlay --video a.mp4", "does not go with --full-game"),
        ("eval --checkpoint run --env CartPole-v1", "leave out --env"),
        ("train --config empty", "is empty"),
        ("search", "add --out"),
        ("campaign --sweep lr", "NAME=VALUE"),
        ("campaign --sweep gama=0.9", "did you mean gamma"),
        ("campaign --sweep lr=1e-3,7", "lr cannot be '7'"),
        ("campaign --sweep lr=0.1 --sweep lr=0.2", "swept twice"),
        ("campaign --compare seed=1", "--seeds"),
        ("campaign --stages all --seeds 1000", "over 10,000 runs"),
        ("campaign --sweep env=CartPole-v1", "campaign for each game"),
        ("campaign --sweep encoder=natur", "did you mean nature"),
        ("campaign --stages all --world 3", "one or the other"),
        ("campaign --gpus a", "such as 0,1"),
        ("campaign --resume", "add --out"),
        ("bench", "emulator, workers or train"),
    ],
)
def test_bad_input_gets_one_line_and_touches_nothing(cli, files, command, message):
    before = files()
    code, output, errors = cli(*command.split())
    assert (code, output, errors.count("\n")) == (2, "", 1)
    assert re.match(f"error: .*({message})", errors)
    assert files() == before
