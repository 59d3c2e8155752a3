"""W&B's real client, offline or against a mock. Offline, the tests read the files that `wandb sync` would upload."""

import json
import os
import shlex
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from mario_ppo.runs.dashboards import WandbLog
from mario_ppo.runs.folder import RunFolder
from tests.helpers import train_here
from tests.running import outcome, rows, small_run, started, wait_until
from tests.runs.mock_wandb import serving

_BLOCK, _FILE_HEADER, _PIECE_HEADER = 32768, 7, struct.Struct("<4xHB")
_ENDS_A_RECORD = 1, 4

FINDS_THE_PACKAGE = {"PYTHONPATH": str(Path(__file__).parents[2])}
OPEN_A_LOG = """
import os, pathlib, socket
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.dashboards import WandbLog

socket.gethostname = lambda: "private-host"
os.mkdir("private-run")
log = WandbLog(RunFolder(pathlib.Path("private-run")))
log.open("lab/mario", {"handed": "over"})
"""


@pytest.fixture(autouse=True)
def wandb(monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for place in "CACHE", "CONFIG", "DATA":
        monkeypatch.setenv(f"WANDB_{place}_DIR", str(tmp_path / "home"))
    yield (module := pytest.importorskip("wandb"))
    module.teardown()


@pytest.fixture
def service(monkeypatch, tmp_path):
    """The client is online and logged in. Any request that is meant for another host ends at the mock too."""
    with serving() as mock:
        for name in "WANDB_BASE_URL", "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL", "HTTP_PROXY", "HTTPS_PROXY":
            monkeypatch.setenv(name, mock.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        monkeypatch.setenv("WANDB_MODE", "online")
        yield mock
    assert [path for path, _ in mock.requests if not path.startswith("/")] == []


def sync(advice):
    command = shlex.split(advice.rpartition("To upload later: ")[2].partition("\n")[0])
    assert command[0] == sys.executable
    online = os.environ | {"WANDB_MODE": "online"}
    subprocess.run(command, cwd=Path(command[-1]).parents[1], env=online, check=True, capture_output=True, timeout=60)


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


def test_the_service_has_each_update_once_after_offline_and_online_resumes(
    tmp_path, wandb, service, monkeypatch, capsys
):
    for updates, mode in (3, "offline"), (5, "offline"), (7, "online"):
        wandb.teardown()
        monkeypatch.setenv("WANDB_MODE", mode)
        train_here(tmp_path, updates, wandb="lab/mario")
        if mode == "offline":
            sync(capsys.readouterr().err)
        assert service.logged("train/update") == list(range(1, updates + 1))


@pytest.mark.parametrize("mode", ["online", pytest.param("offline", marks=pytest.mark.slow)])
def test_nothing_of_the_users_is_sent_but_the_settings_that_are_handed_over(tmp_path, service, mode):
    project = tmp_path / "private-project"
    project.mkdir()
    (project / "private-script.py").write_text(
        OPEN_A_LOG + "print('private-output')\n"
        "log.add('train', {'update': 1, 'steps': 64})\n"
        "pathlib.Path('private-clip.mp4').write_bytes(b'a film')\n"
        "log.add_clip(64, pathlib.Path('private-clip.mp4'))\n"
        "log.close()\n"
    )
    commit = "-c user.name=private -c user.email=private@localhost commit -m private"
    for words in "init", "remote add origin /private-remote", "add .", commit:
        subprocess.run(["git", *words.split()], cwd=project, check=True, capture_output=True)
    variables = os.environ | FINDS_THE_PACKAGE | {"WANDB_MODE": mode, "WANDB_DOCKER": "private-image"}
    del variables["WANDB_ERROR_REPORTING"]
    command = [sys.executable, "private-script.py", "--env-arg", "token=private-token"]
    done = subprocess.run(command, cwd=project, env=variables, capture_output=True, text=True, check=True, timeout=60)
    if mode == "offline":
        sync(done.stderr)
    sent = "\n".join(map(str, service.requests))
    assert service.logged("train/update") == [1] and "handed" in sent and "a film" in sent
    secrets = "private", tmp_path.name, sys.prefix, f'"{socket.gethostname()}"', "numpy=="
    assert [secret for secret in secrets if secret in sent] == []
    uploads = {Path(path).name for path, _ in service.requests if path.startswith("/upload/") and ".mp4" not in path}
    assert uploads <= {"config.yaml", "wandb-summary.json"}


def test_on_a_terminal_a_user_who_is_not_logged_in_is_offline_with_no_prompt(tmp_path, service, monkeypatch):
    pty = pytest.importorskip("pty")
    monkeypatch.delenv("WANDB_API_KEY")
    monkeypatch.setenv("TERM", "xterm")
    keyboard, terminal = pty.openpty()
    script = f"{OPEN_A_LOG}log.add('train', {{'update': 1, 'steps': 64}}); log.close()"
    options = {"stdin": terminal, "stderr": terminal, "cwd": tmp_path, "env": os.environ | FINDS_THE_PACKAGE}
    with started(script, command=[sys.executable, "-c"], **options) as process:
        assert process.wait(30) == 0
    shown = os.read(keyboard, 2**16).decode()
    os.close(keyboard), os.close(terminal)
    assert "wandb login" in shown and logged(tmp_path / "private-run", "train/update") == [1]


def test_the_score_of_the_starting_weights_is_logged_too(tmp_path):
    log = WandbLog(RunFolder(tmp_path))
    log.open("mario", {})
    log.add("eval", {"update": 0, "steps": 0})
    log.close()
    assert logged(tmp_path, "eval/update") == [0]


def test_training_goes_on_when_wandb_fails(tmp_path, wandb, service, monkeypatch, caplog):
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
    assert (
        code == 2
        and f"{sys.executable} -m pip install wandb" in errors.replace("'", "")
        and not (tmp_path / "run").exists()
    )
