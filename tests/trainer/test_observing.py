import pytest

import mario_ppo
from mario_ppo.evaluation.scoring import is_solved
from tests.helpers import train_here


@pytest.mark.parametrize("observe", ["ram", "tiles"])
def test_a_policy_that_reads_ram_trains_and_is_labelled(observe, tmp_path, cli):
    train_here(tmp_path, 2, observe=observe)
    agent = mario_ppo.load(tmp_path)
    assert agent.act(agent.make_env().reset()[0]) in range(7)
    score = agent.score("greedy")
    perfect = [
        type(score)(**vars(score) | {"mode": m, "episodes": 100, "clear_rate": 1}) for m in ("sampled", "sticky")
    ]
    assert score.helped_by_ram and is_solved(perfect) is False
    assert f"observe {observe}" in cli("info", tmp_path)[1]
