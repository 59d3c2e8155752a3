import numpy as np
import pytest

from mario_ppo.game.actions import RIGHT, A
from mario_ppo.game.replay import Replay
from mario_ppo.game.stages import Stage
from tests.test_docs import examples

minari = pytest.importorskip("minari")


def replays_to_the_same(folder):
    dataset = minari.MinariDataset(folder / "data")
    env = dataset.recover_environment()
    for episode, about in zip(dataset, dataset.storage.get_episode_metadata(range(len(dataset))), strict=True):
        env.reset(seed=int(about["seed"]), options=about["options"])
        observations, rewards, terminated, *_ = zip(*map(env.step, episode.actions), strict=True)
        assert (list(rewards), list(terminated)) == (list(episode.rewards), list(episode.terminations))
        stored = episode.observations
        last = (
            (observations[-1]["frames"], stored["frames"]) if isinstance(stored, dict) else (observations[-1], stored)
        )
        assert np.array_equal(last[0], last[1][-1])
    return list(dataset)


def test_an_agents_play_loads_and_replays(cli, tmp_path, monkeypatch):
    out = tmp_path / "mario-v0"
    how = "--levels", "generated:4..5", "--mode", "sticky", "--episodes", 3
    code, said, _ = cli("record", "--checkpoint", "builtin:game", *how, "--out", out)
    assert code == 0 and "3 episodes" in said
    assert len({episode.actions.tobytes() for episode in replays_to_the_same(out)}) == 3
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    assert minari.load_dataset("mario-v0").spec.dataset_name == "mario"
    assert "is in use" in cli("record", "--checkpoint", "builtin:game", "--out", out)[2]


def test_a_persons_play_keeps_every_button(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Replay(Stage(1, 1), 1, bytes([RIGHT] * 400)).write(tmp_path / "died.json")
    Replay(Stage(2, 1), 4, bytes([RIGHT | A, 0, RIGHT])).write(tmp_path / "gave up.json")
    assert cli("record", "--replay", tmp_path / "died.json", tmp_path / "gave up.json", "--out", "my play")[0] == 0
    died, gave_up = replays_to_the_same(tmp_path / "my play")
    assert died.terminations[-1] and len(died) < 400 and died.infos["x"][-1] > 250
    assert list(gave_up.actions) == [RIGHT | A] * 4 + [0] * 4 + [RIGHT] * 4
    assert gave_up.truncations[-1] and gave_up.infos["world"][0] == 2


def test_what_cannot_be_recorded_is_refused_and_leaves_nothing(cli, tmp_path):
    Replay(Stage(1, 1), 1, bytes(5), lives=3).write(tmp_path / "game.json")
    for words, message in ([], "needs a player"), (["--replay", tmp_path / "game.json"], "of a whole game"):
        code, _, complaint = cli("record", *words, "--out", tmp_path / "out")
        assert code == 2 and message in complaint and not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_example(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (commands,) = (code for code in examples("commands.md", "bash") if "mario-ppo record" in code)
    assert cli(*commands.splitlines()[0].split()[1:])[0] == 0
    (code,) = (code for code in examples("commands.md") if "minari" in code)
    exec(code, names := {})
    assert names["rewards"] == list(names["episode"].rewards)
