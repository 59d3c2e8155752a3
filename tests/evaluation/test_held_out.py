from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mario_ppo.config import Config
from mario_ppo.evaluation import plans
from mario_ppo.runs.plots import run_plots
from tests.episodes import ended
from tests.helpers import train_here
from tests.running import rows


def test_held_out_stages_are_logged_apart_and_change_nothing_that_is_learned(tmp_path):
    values = {"eval_share": 1, "eval_max_steps": 20}
    plain = train_here(tmp_path / "plain", 2, **values)
    train_here(run := tmp_path / "run", 1, eval_stages="2-1,1-4", **values)
    assert train_here(run, 2, **values)["weights_sha256"] == plain["weights_sha256"]

    table = rows(run / "held_out.csv")
    assert [(row["update"], row["world"], row["stage"]) for row in table] == [
        (update, *stage) for update in "12" for stage in ("21", "14")
    ]
    mean_x = sum(float(row["mean_x"]) for row in table[2:]) / 2
    assert abs(float(rows(run / "eval.csv")[-1]["held_out_mean_x"]) - mean_x) < 0.01
    assert {(row["world"], row["stage"]) for row in rows(run / "episodes.csv")} <= {("1", "1")}
    assert len(EventAccumulator(str(run / "tensorboard")).Reload().Scalars("eval/held_out_clear_rate")) == 2
    assert run_plots(run, "run", "clear")["held_out.pdf"].startswith(b"%PDF")
    assert not (tmp_path / "plain" / "held_out.csv").exists()


def test_they_neither_stop_a_run_nor_rank_its_policies(monkeypatch):
    def evaluation(clearing):
        def play(policy, task, mode, numbers, seed, deadline):
            return [ended("cleared" if task.game.stage in clearing else "died") for _ in numbers]

        monkeypatch.setattr(plans, "play_episodes", play)
        config = Config().updated({"eval_stages": "1-2"})
        found = plans.MarioPlan(config.task, config.evaluation, held_out=config.held_out_stages).evaluate(
            None, 0, plans.Terms()
        )
        assert found.figures()["held_out_clear_rate"] == (2 in clearing)
        return found.met_marks, found.rank

    assert evaluation([1]) == evaluation([1, 2]) > evaluation([2]) == evaluation([])
