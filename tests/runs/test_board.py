import shutil

import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

from mario_ppo.runs import dashboards as module
from mario_ppo.runs.dashboards import Board, Source
from mario_ppo.runs.table import Table, open_tables
from tests.running import board_steps


def session(folder, resumed_at, updates, value):
    open_tables([table := Table(folder / "t.csv", ["update", "steps", "value"], resumed_at, [])])
    board = Board(folder / "tensorboard", {"train": Source(table.path, resumed_at)})
    for update in range(resumed_at + 1, updates + 1):
        table.append([row := {"update": update, "steps": 10 * update, "value": value}])
        board.add("train", row)
    table.flush()


def tensorboard(folder):
    return EventAccumulator(str(folder / "tensorboard"))


def shown(loader):
    return [(event.step, float(make_ndarray(event.tensor_proto))) for event in loader.Reload().Tensors("train/value")]


@pytest.mark.parametrize(("resumed_at", "torn"), [(3, b""), (1, b""), (3, b"\x40\0\0"), (2, bytes(99))])
def test_an_open_tensorboard_and_a_new_one_show_each_update_once_after_a_resume(tmp_path, resumed_at, torn):
    session(tmp_path, 0, 3, value=1)
    with next((tmp_path / "tensorboard").iterdir()).open("ab") as file:
        file.write(torn)
    assert shown(already_open := tensorboard(tmp_path)) == [(10, 1), (20, 1), (30, 1)]
    session(tmp_path, resumed_at, 5, value=2)
    expected = [(10 * update, 1 if update <= resumed_at else 2) for update in range(1, 6)]
    assert shown(already_open) == shown(tensorboard(tmp_path)) == expected
    assert board_steps(tmp_path, "train/value") == [10, 20, 30, 40, 50]


def test_going_back_past_a_whole_file_leaves_each_update_once(tmp_path):
    session(tmp_path, 0, 2, value=1)
    session(tmp_path, 2, 4, value=2)
    shown(already_open := tensorboard(tmp_path))
    session(tmp_path, 1, 3, value=3)
    assert shown(already_open) == shown(tensorboard(tmp_path)) == [(10, 1), (20, 3), (30, 3)]


@pytest.mark.parametrize(("most", "steps"), [(9, list(range(10, 100, 10))), (3, [30, 60, 90])])
def test_deleted_events_come_back_from_the_table(tmp_path, monkeypatch, most, steps):
    monkeypatch.setattr(module, "MOST_REFILLED", most)
    session(tmp_path, 0, 9, value=1)
    shutil.rmtree(tmp_path / "tensorboard")
    for _ in range(2):
        session(tmp_path, 9, 9, value=2)
    assert shown(tensorboard(tmp_path)) == [(step, 1) for step in steps]
