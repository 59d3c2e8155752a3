import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mario_ppo.errors import InputError
from mario_ppo.game.replay import Replay, play_replay, read_replay
from mario_ppo.game.stages import ALL_STAGES, Stage

DATA = Path(__file__).parents[1] / "data"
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
        (json.dumps({"format": 4}), "newer"),
        (json.dumps(CLEAN | {"stage": "9-1"}), "no stage '9-1'"),
        (json.dumps(CLEAN | {"frame_skip": 0}), "frame_skip cannot be 0"),
        (json.dumps(CLEAN | {"buttons": [1, 256]}), r"buttons\[1\] cannot be 256"),
        (json.dumps(CLEAN | {"buttons": [True]}), "cannot be True"),
        (json.dumps(CLEAN | {"buttons": "12"}), "not a list"),
        (json.dumps(CLEAN | {"format": 2, "random_state": [1, 2]}), "random_state has 2 bytes"),
        (json.dumps(CLEAN | {"format": 2, "lives": 0}), "lives cannot be 0"),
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


@pytest.mark.parametrize(("more", "version"), [({}, 1), ({"random_state": bytes(range(9))}, 2), ({"lives": 3}, 2)])
def test_only_a_replay_that_needs_format_2_says_so(tmp_path, more, version):
    replay = Replay(Stage(1, 1), 1, b"a", **more)
    replay.write(tmp_path / "r.json")
    assert json.loads((tmp_path / "r.json").read_text()).keys() == CLEAN.keys() | more.keys()
    assert json.loads((tmp_path / "r.json").read_text())["format"] == version
    assert read_replay(tmp_path / "r.json") == replay


@pytest.mark.parametrize("backend", ["native", "nes-py"])
def test_the_stored_replay_of_format_2_plays_as_it_did(backend):
    """A shuffled game of two lives, both lost to the first Goomba."""
    expected = json.loads((DATA / "replay-format-2" / "expected.json").read_text())
    assert vars(play_replay(read_replay(DATA / "replay-format-2" / "replay.json"), backend)) == expected


def test_leaving_the_clouds_is_no_death():
    result = play_replay(read_replay(DATA / "cloud-exit.json"), "native")
    assert (result.outcome, result.steps, result.x) == ("unfinished", 497, 2802)


@pytest.mark.parametrize("part", ["[[]],", "{},"])
def test_a_huge_file_of_nested_lists_is_refused_unparsed(tmp_path, monkeypatch, part):
    (tmp_path / "r.json").write_text(json.dumps(CLEAN).replace("[", "[" + part * 3_000_000))
    monkeypatch.setattr("json.loads", lambda *_, **__: pytest.fail("parsing takes seconds, and most of a gigabyte"))
    with pytest.raises(InputError, match="far more lists"):
        read_replay(tmp_path / "r.json")
