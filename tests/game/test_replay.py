import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mario_ppo.errors import InputError
from mario_ppo.game.replay import Replay, play_replay, read_replay
from mario_ppo.game.stages import ALL_STAGES, Stage

CLEAN = {"format": 1, "stage": "1-2", "frame_skip": 4, "buttons": [130, 0]}


@given(st.sampled_from(ALL_STAGES), st.integers(1, 60), st.binary())
def test_a_replay_reads_back_as_written(tmp_path_factory, stage, frame_skip, buttons):
    path = tmp_path_factory.getbasetemp() / "мой replay.json"
    Replay(stage, frame_skip, buttons).write(path)
    assert read_replay(path) == Replay(stage, frame_skip, buttons)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_replay_as_people_save_it(tmp_path, encoding):
    text = '{\r\n"Format": 1.0, "STAGE": " 1_2", "frame-skip": "4", "buttons": [1.3e2, 0]}\r\n'
    (tmp_path / "r.json").write_bytes(text.encode(encoding))
    assert read_replay(tmp_path / "r.json") == Replay(Stage(1, 2), 4, bytes([130, 0]))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "format is missing"),
        (json.dumps({"format": 2}), "newer"),
        (json.dumps(CLEAN | {"stage": "9-1"}), "no stage '9-1'"),
        (json.dumps(CLEAN | {"frame_skip": 0}), "frame_skip cannot be 0"),
        (json.dumps(CLEAN | {"buttons": [1, 256]}), r"buttons\[1\] cannot be 256"),
        (json.dumps(CLEAN | {"buttons": [True]}), "cannot be True"),
        (json.dumps(CLEAN | {"buttons": "12"}), "not a list"),
        (json.dumps(CLEAN | {"Stage": "1-1"}), "twice"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_replay_names_its_fault(tmp_path, text, cause):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_replay(tmp_path / "r.json")


@pytest.mark.parametrize(("steps", "outcome", "played"), [(0, "unfinished", 0), (5, "unfinished", 5), (99, "died", 27)])
def test_a_replay_stops_at_its_end_or_at_an_ending(steps, outcome, played):
    result = play_replay(Replay(Stage(1, 1), 4, bytes([130] * steps)), "native")
    assert (result.outcome, result.steps) == (outcome, played)
