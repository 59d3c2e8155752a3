import os
import shutil

import pytest
import torch

import mario_ppo
from mario_ppo.base.files import check_output
from mario_ppo.game.replay import read_replay
from tests.parity import REPLAYS

QUICK = "--mode", "greedy", "--workers", 0
needs_links = pytest.mark.skipif(os.name != "posix", reason="needs links")


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def run(finished, hasty, tmp_path, monkeypatch):
    """A copy of a real run, as `run` in the current folder. Its best policy soon ends an episode."""
    shutil.copytree(finished[0], tmp_path / "run")
    shutil.copy(hasty, tmp_path / "run" / "checkpoints" / "best.safetensors")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "run"


@needs_links
@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("eval --checkpoint run --save-replay run/checkpoints/latest.safetensors", "checkpoint is never replaced"),
        ("eval --checkpoint run --save-replay run/summary.json", "files of the run"),
        ("eval --checkpoint run --video run/videos/best-0000000064.mp4", "files of the run"),
        ("eval --checkpoint run --video link.mp4", "checkpoint is never replaced"),
        ("eval --checkpoint renamed.json --save-replay renamed.json", "checkpoint is never replaced"),
        ("eval --checkpoint run --full-game --save-replay theirs", "checkpoint is never replaced"),
        ("eval --checkpoint run --save-replay run.fm2", "end the name in .json"),
        ("export --checkpoint run --out run/checkpoints/update-000000009.safetensors", "files of the run"),
        ("export --checkpoint run --out campaign/models/1-1.safetensors", "files of the campaign"),
        ("search --out campaign/campaign.json", "files of the campaign"),
        ("search --out alias/summary.json", "files of the run"),
        ("search --out route.mp4", "end the name in .json"),
        ("replay route.gif --video run/../route.gif", "what this command reads"),
    ],
)
def test_an_output_replaces_nothing_that_matters(cli, run, hasty, tmp_path, command, cause):
    (tmp_path / "link.mp4").symlink_to(run / "checkpoints" / "best.safetensors")
    (tmp_path / "alias").symlink_to(run)
    shutil.copy(hasty, "renamed.json")
    shutil.copy(REPLAYS / "1-1.json", "route.gif")
    torch.save({}, "theirs")
    (tmp_path / "campaign").mkdir()
    (tmp_path / "campaign" / "campaign.json").write_text("{}")
    before = contents(tmp_path)
    code, _, errors = cli(*command.split())
    assert (code, cause in errors, errors.count("\n"), contents(tmp_path) == before) == (2, True, 1, True), errors


def test_every_file_that_a_run_leaves_is_known_as_its_own(run):
    assert len(contents(run)) > 8
    for file in contents(run):
        with pytest.raises(mario_ppo.InputError, match=r"files of the run|never replaced"):
            check_output(file, [file.suffix])


def test_an_agent_exports_the_format_that_the_ending_names_and_never_over_a_model(run, tmp_path):
    mario_ppo.load(run).export("own.safetensors")
    agent, before = mario_ppo.load("own.safetensors"), contents(tmp_path)
    for name, cause in ("own.safetensors", "never replaced"), ("own.pt", r"\.onnx or \.safetensors"):
        with pytest.raises(mario_ppo.InputError, match=cause):
            agent.export(name)
    assert contents(tmp_path) == before


def test_the_users_own_files_may_lie_in_a_run_and_each_is_named(cli, run):
    (run / "play.json").write_text("an earlier one")
    words = "--checkpoint", "run/checkpoints/best.safetensors", "--stages", "1-3", *QUICK
    code, _, errors = cli("eval", *words, "--video", "run/play.mp4", "--save-replay", "run/play.json")
    assert (code, errors.count("Wrote run"), str(read_replay(run / "play.json").stage)) == (0, 2, "1-3")
    assert "Wrote lr-0.5.gif" in cli("replay", "run/play.json", "--video", "lr-0.5.gif")[2]
