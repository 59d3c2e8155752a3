"""W&B is only ever offline here. The tests read the files that `wandb sync` would upload."""

import json
import struct
import sys

import pytest

from tests.helpers import train_here
from tests.running import outcome, rows, small_run, started, wait_until

_BLOCK, _FILE_HEADER, _PIECE_HEADER = 32768, 7, struct.Struct("<4xHB")
_ENDS_A_RECORD = 1, 4


@pytest.fixture(autouse=True)
def wandb(monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for place in "CACHE", "CONFIG", "DATA":
        monkeypatch.setenv(f"WANDB_{place}_DIR", str(tmp_path / "home"))
    yield (module := pytest.importorskip("wandb"))
    module.teardown()


def records(folder):
    """Those of the folder's one offline run. Its file is in LevelDB's log format: blocks, with records in pieces."""
    from wandb.proto.wandb_internal_pb2 import Record

    (path,) = folder.glob("wandb/offline-run-*/*.wandb")
    content, place, pieces = path.read_bytes(), _FILE_HEADER, b""
    while place < len(content):
        if -place % _BLOCK < _PIECE_HEADER.size:
            place += -place % _BLOCK
        length, kind = _PIECE_HEADER.unpack_from(content, place)
        place += _PIECE_HEADER.size + length
        pieces += content[place - length : place]
        if kind in _ENDS_A_RECORD:
            yield Record.FromString(pieces)
            pieces = b""


def logged(folder, name):
    items = (item for record in records(folder) for item in record.history.item)
    return [json.loads(item.value_json) for item in items if (item.key or ".".join(item.nested_key)) == name]


def run_record(folder):
    return next(record.run for record in records(folder) if record.HasField("run"))


def test_a_resumed_run_has_each_update_once_and_the_same_weights(tmp_path, unbroken):
    train_here(tmp_path, 3, wandb="lab/mario")
    checkpoint, first = (tmp_path / "checkpoints" / "latest.safetensors").read_bytes(), run_record(tmp_path)
    train_here(tmp_path, 6)
    (tmp_path / "checkpoints" / "latest.safetensors").write_bytes(checkpoint)  # as if killed before it saved
    train_here(tmp_path, 12)
    assert logged(tmp_path, "train/update") == list(range(1, 13))
    assert logged(tmp_path, "train/kl") == pytest.approx([float(row["kl"]) for row in rows(tmp_path / "metrics.csv")])
    run = run_record(tmp_path)
    assert (run.run_id, run.entity, run.project) == (first.run_id, "lab", "mario")
    assert {item.key: item.value_json for item in run.config.update}["consoles"] == "4"
    assert outcome(tmp_path) == unbroken


@pytest.mark.slow
def test_after_a_kill_each_update_and_evaluation_is_there_once_with_the_best_clip(tmp_path):
    settings = {"wandb": "mario", "eval_share": 0.5, "workers": 1, "save_interval": 0, "save_seconds": 5}
    with started(*small_run(tmp_path, 10**6, **settings)) as process:
        wait_until(lambda: any(tmp_path.glob("videos/best-*.mp4")))
        process.kill()
    updates = len(rows(tmp_path / "metrics.csv")) + 3  # those since the last save are played again
    train_here(tmp_path, updates, **settings)
    assert logged(tmp_path, "train/update") == list(range(1, updates + 1))
    assert logged(tmp_path, "eval/update") == [int(row["update"]) for row in rows(tmp_path / "eval.csv")] != []
    sent = [path.read_bytes() for path in tmp_path.glob("wandb/offline-run-*/files/media/videos/**/*.mp4")]
    assert max(tmp_path.glob("videos/*.mp4")).read_bytes() in sent


@pytest.mark.slow
def test_what_the_service_already_has_is_not_sent_again(tmp_path, wandb, monkeypatch):
    def resumed_run(**arguments):
        run = init(**arguments)
        run.summary["train/steps"] = 3 * 64  # as the service gives it to a run that resumes
        return run

    init = wandb.init
    train_here(tmp_path, 2)
    monkeypatch.setattr(wandb, "init", resumed_run)
    train_here(tmp_path, 5, wandb="mario")
    assert logged(tmp_path, "train/update") == [4, 5]


def test_training_goes_on_when_wandb_fails(tmp_path, wandb, monkeypatch, caplog):
    def init_without_network(mode=None, **arguments):
        if mode != "offline":
            raise wandb.errors.CommError("no network")
        return init(mode=mode, **arguments)

    def broken_log(*_):
        raise BrokenPipeError("its service died")

    init = wandb.init
    monkeypatch.setattr(wandb, "init", init_without_network)
    train_here(tmp_path, 2, wandb="mario")
    assert logged(tmp_path, "train/update") == [1, 2] and "(no network), so it logs offline" in caplog.text
    monkeypatch.setattr(wandb.Run, "log", broken_log)
    assert train_here(tmp_path, 4)["update"] == 4
    assert caplog.text.count("its service died") == 1


def test_bad_input_is_refused_before_anything_is_written(tmp_path, cli, monkeypatch):
    code, _, errors = cli(*small_run(tmp_path / "run", 1, wandb="a/b/c"))
    assert code == 2 and "give PROJECT or TEAM/PROJECT" in errors
    monkeypatch.setitem(sys.modules, "wandb", None)
    code, _, errors = cli(*small_run(tmp_path / "run", 1, wandb="mario"))
    assert code == 2 and "pip install wandb" in errors and not (tmp_path / "run").exists()
