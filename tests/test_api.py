import re
import subprocess
import sys
from pathlib import Path

import pytest

import mario_ppo
from tests.running import SMALL


def test_each_public_name_exists_and_is_in_the_docs():
    pages = "".join(page.read_text(encoding="utf-8") for page in (Path(__file__).parents[1] / "docs").glob("*.md"))
    assert all(getattr(mario_ppo, name) and re.search(rf"`(mario_ppo\.)?{name}\b", pages) for name in mario_ppo.__all__)


def test_importing_the_package_or_the_game_imports_no_torch():
    script = "import sys, mario_ppo.gym, mario_ppo.workers.pool; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_train_load_and_score(tmp_path):
    summary = mario_ppo.train(str(tmp_path), **SMALL | {"workers": 0, "stage": 3, "total_steps": 64})
    score = mario_ppo.load(summary["run_dir"]).score("sticky", episodes=2)
    assert (summary["steps"], score.stage, score.mode, score.episodes, score.clear_rate) == (64, "1-3", "sticky", 2, 0)
    with pytest.raises(mario_ppo.InputError, match="did you mean gamma"):
        mario_ppo.train(tmp_path / "other", gama=0.5)
    with pytest.raises(mario_ppo.InputError, match="greedy, sampled, sticky"):
        mario_ppo.load(tmp_path).score("best")
    with pytest.raises(mario_ppo.InputError, match="no backend 'nespy'"):
        mario_ppo.load(tmp_path).score(backend="nespy")
