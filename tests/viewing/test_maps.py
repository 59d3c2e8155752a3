import json

import imageio_ffmpeg
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import mario_ppo
from mario_ppo.game.replay import play_replay
from mario_ppo.game.stages import Stage
from mario_ppo.viewing.deaths import commonest_deaths
from mario_ppo.viewing.maps import Ending, hot_spots, level_map
from mario_ppo.viewing.panorama import panorama
from mario_ppo.viewing.run_maps import recent_endings
from tests.running import rows

RED, YELLOW = (255, 45, 45), (255, 225, 25)


def where(image, colour):
    return np.argwhere((np.asarray(image)[40:] == colour).all(axis=2)) + np.array([40, 0])  # below the legend


@given(st.lists(st.tuples(st.sampled_from(["pit", "goomba", "cleared"]), st.integers(1, 2), st.integers(0, 400))))
def test_each_failure_is_in_one_spot_with_its_like(cases):
    endings = [Ending(*case, 0) for case in cases]
    spots = [[endings[index] for index in spot.members] for spot in hot_spots(endings)]
    assert sorted(each for spot in spots for each in spot) == sorted(e for e in endings if e.label != "cleared")
    assert all(len({each[:2] for each in spot}) == 1 and spot[-1].x - spot[0].x < 64 for spot in spots)
    assert list(map(len, spots)) == sorted(map(len, spots), reverse=True)


def test_a_death_is_marked_at_its_place_in_its_own_area():
    first, room = areas = panorama(Stage(1, 1))
    image = level_map(
        areas, "1-1", [Ending("pit", first.number, 1110, 512)] * 2 + [Ending("time", room.number, 9, 400)]
    )
    pit, time = where(image, RED), where(image, YELLOW)
    assert np.median(pit[:, 1]) == pytest.approx(1110 + 8 + 6, abs=8) and pit[:, 0].max() < 350
    assert time[:, 0].min() > 600 and time[:, 1].min() > 800  # at the end of the last row


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_a_trace_replays_to_its_end_and_changes_no_score(hasty, workers):
    agent = mario_ppo.load(hasty)
    score = agent.score("sticky", stage="1-3", episodes=4, traced=True, workers=workers)
    assert score == agent.score("sticky", stage="1-3", episodes=4)
    for played in score.played:
        result = play_replay(played.trace.replay, "auto")
        assert (result.outcome, result.x, played.trace.path[-1, 1]) == (played.outcome, played.x, played.x)
    caption = commonest_deaths([score])[0][0]
    assert caption.startswith("pit at x=") and "of 4 episodes in 1-3" in caption


def test_eval_draws_and_films_the_deaths(cli, hasty, tmp_path):
    files = ["--map", tmp_path / "map.png", "--film", "deaths", "--video", tmp_path / "deaths.mp4"]
    code, out, _ = cli("eval", "--checkpoint", hasty, "--mode", "greedy", "--workers", 0, "--json", *files)
    (played,) = json.loads(out)["results"][0]["played"]
    assert code == 0 and played["cause"] == "goomba"
    assert np.median(where(Image.open(tmp_path / "map.png"), RED)[:, 1]) == pytest.approx(played["x"] + 14, abs=8)
    assert 150 < imageio_ffmpeg.count_frames_and_secs(tmp_path / "deaths.mp4")[0] < 400  # with the death's own tune


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--film", "deaths"], "give --video or --render"),
        (["--ghosts", 2], "give --video or --render"),
        (["--levels", "generated", "--stages", "1-1"], "does not go with --levels"),
        (["--map", "map.svg"], ".png or .pdf"),
        (["--map", "map.png", "--full-game"], "does not go with --full-game"),
    ],
)
def test_eval_refuses_what_it_cannot_draw(cli, words, message):
    code, _, complaint = cli("eval", "--checkpoint", "builtin:game", *words)
    assert code == 2 and message in complaint


def test_a_run_keeps_a_map_of_its_episodes(finished):
    folder, _ = finished
    whole = [row for row in rows(folder / "episodes.csv") if row["start"] == "stage"]
    assert [each.label for each in recent_endings(folder)["1-1"]] == [row["cause"] for row in whole] != []
    assert len(where(Image.open(folder / "map.png"), RED))
