"""Campaigns on sets of levels, and their training and held-out results."""

import shlex
import subprocess
import sys

import numpy as np
import pytest

import mario_ppo
from mario_ppo.campaign import held_out
from mario_ppo.campaign.plan import plan, variants
from mario_ppo.cli import campaign_run
from mario_ppo.config.choices import Choices
from mario_ppo.emulator.roms import cartridge
from mario_ppo.errors import InputError
from mario_ppo.levels.generator import VERSION
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.recorder import WeightAverage
from tests.config.test_release_2 import STORED
from tests.running import SMALL, flags, rows
from tests.test_docs import ROOT, examples

TINY = SMALL | {"workers": 0, "max_cores": 1, "total_steps": 128, "frame_skip": 30, "guide": "off"}
TINY |= {"eval_share": 1, "eval_every": 64, "eval_episodes": 100, "eval_max_steps": 2}


def run_of(name, final, curve, variant=""):
    """It clears half as many held-out episodes as training ones."""
    row = {"stage": name, "variant": variant, "steps": 30, "seconds": 60, "held_out_mean_share": 0.5, "curves": {}}
    for side, share in ("sampled", 1), ("held_out", 0.5):
        row |= {f"{side}_clear_rate": final * share, f"{side}_episodes": 10_000}
        row["curves"][side] = [[steps, rate * share, 10_000] for steps, rate in curve.items()]
    return row


def commands(page, start):
    (text,) = (each for each in examples(page, "bash") if start in each)
    return [shlex.split(line)[1:] for line in text.replace("\\\n", "").splitlines()]


def test_levels_and_stages_together_get_one_policy_and_levels_can_be_swept():
    def planned(values, sweep=(), together=False):
        return plan(Choices(values), variants(sweep, []), 1, 1, together)

    assert [job.stage for job in planned({}, ["levels=generated:5..9,generated"])] == ["generated:5..9", "generated"]
    assert [job.values["levels"] for job in planned({"levels": "generated"}, ["lr=0.1,0.2"])] == ["generated"] * 2
    assert [job.values["stages"] for job in planned({"stages": "1-1..1-3"}, together=True)] == ["1-1..1-3"]
    with pytest.raises(InputError, match="stands in place of"):
        planned({"stages": "1-1,1-2"}, ["levels=generated"])
    with pytest.raises(InputError, match="cannot be held out"):
        planned({"eval_levels": "generated:0..9"}, ["levels=generated,generated:9..20"])


@pytest.mark.parametrize(("degrees", "tabled"), [(1, 12.706), (2, 4.303), (9, 2.262), (1000, 1.962)])
def test_students_t_is_as_in_the_tables(degrees, tabled):
    assert held_out.student_t(degrees) == pytest.approx(tabled, abs=0.002)


def test_the_interval_of_three_seeds_covers_the_truth_about_95_times_in_100():
    found = [held_out.estimate(seeds, 1e9) for seeds in np.random.default_rng(0).normal(0.5, 0.05, (600, 3))]
    assert np.mean([each.low < 0.5 < each.high for each in found]) == pytest.approx(0.95, abs=0.025)


def test_seeds_that_agree_still_have_the_interval_of_their_episodes():
    assert held_out.estimate([0, 0, 0], 30) == pytest.approx((0, 0, 0.1135), abs=1e-4)


def test_the_table_and_the_figure_show_both_sides_at_the_steps_that_all_seeds_span():
    seeds = [run_of("a", 0.6, {10: 0.2, 20: 0.4, 30: 0.9}), run_of("a", 0.62, {10: 0.2, 25: 0.5})]
    groups = held_out.methods([*seeds, run_of("a", 1, {}, "lr=$1|"), {"stage": "a", "variant": "", "error": "failed"}])
    lines = held_out.as_markdown(groups).splitlines()
    assert lines[4] == "| a | 2 | 30 | 61.0% (48.3% to 73.7%) | 30.5% (24.1% to 36.9%) | 50.0% | 1.0 |"
    assert lines[5].startswith(r"| a lr=$1\| | 1 | 30 | 100.0%")
    assert lines[-1] == "| a | 20 | 40.0% (39.3% to 40.7%) | 20.0% (19.5% to 20.6%) |"
    training, unseen = held_out.figure(groups).axes
    assert [list(axes.lines[0].get_ydata()) for axes in (training, unseen)] == [[0.2, 0.4], [0.1, 0.2]]
    assert len(unseen.collections) == 1  # one seed has no band


def test_a_run_on_a_set_stores_its_last_mean_weights_and_scores_them_on_both_sets(tmp_path):
    sets = {"sampled": "generated:1000..1003", "held_out": "generated:0..3"}
    values = TINY | {"levels": sets["sampled"], "eval_levels": sets["held_out"], "eval_average": 1}
    (job,) = plan(Choices(values), [{}], 1, 3)
    _, scores = campaign_run._train_and_score(job, tmp_path)
    last, stored = RunFolder(tmp_path).read_latest(), mario_ppo.load(tmp_path / "model.safetensors")
    mean, found = WeightAverage.stored_in(last).weights["actor.bias"], stored._model.checkpoint.weights["actor.bias"]
    assert np.array_equal(found, mean)
    assert not np.array_equal(found, last.weights["actor.bias"])
    for side, levels in sets.items():
        assert scores[f"{side}_mean_x"] == stored.score(levels=levels, episodes=3).mean_x
        assert [(steps, episodes) for steps, _, episodes in scores["curves"][side]] == [(64, 100), (128, 100)]
    assert scores["sampled_mean_x"] != scores["held_out_mean_x"]


@pytest.mark.slow
def test_a_campaign_takes_a_cartridges_file_and_a_levels_file(cli, tmp_path):
    rom, level, out = tmp_path / "mine.nes", tmp_path / "mine.level", tmp_path / "out"
    rom.write_bytes(cartridge("smb").image)
    assert cli("level", "write", "--levels", "generated:3", "--out", level)[0] == 0
    words = ["--rom", rom, "--levels", level, "--eval-levels", "generated:4", *flags(TINY)]
    code, output, _ = cli("campaign", "--out", out, "--episodes", 1, *words)
    assert code == 0, output
    (row,) = rows(out / "results.csv")
    assert (row["name"], row["rom_crc32"]) == ("mine.level", cartridge("smb").checksum)
    assert f"Generator version: {VERSION}." in (out / "held_out.md").read_text()
    assert (out / "held_out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_stages_train_together_and_plot_takes_the_campaigns_folder(cli, tmp_path, monkeypatch):
    words = ["--stages", "1-1..1-2", "--together", "--eval-stages", "1-3", "--episodes", 1, *flags(TINY)]
    code, output, _ = cli("campaign", "--out", out := tmp_path / "out", *words)
    assert (code, "| 1-1,1-2 | 1 | 128 |" in output) == (0, True), output
    assert cli("plot", out, "--out", tmp_path / "plot.png")[0] == 0
    assert (tmp_path / "plot.png").read_bytes() == (out / "held_out.png").read_bytes()

    drawn = []
    monkeypatch.setattr("mario_ppo.runs.plots.comparison", lambda groups, *_: drawn.extend(*groups.values()))
    monkeypatch.setattr("mario_ppo.runs.plots.to_bytes", lambda *_: b"")
    assert cli("plot", STORED / "campaign", "--out", tmp_path / "runs.png")[0] == 0
    assert [folder.name for folder in drawn] == ["1-3", "1-3_seed1"]


@pytest.mark.slow
def test_the_campaign_pages_example_is_plotted(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    campaign, plot = commands("campaigns.md", "runs/sets")
    assert (cli(*campaign, *flags(TINY))[0], cli(*plot)[0]) == (0, 0)
    assert (tmp_path / "sets.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_the_benchmarks_command_makes_its_table_and_figure(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    (words,) = commands("benchmark.md", "mario-ppo campaign")
    assert cli(*words, *flags(TINY), "--episodes", 1, "--out", tmp_path)[0] == 0
    table = [line.split(" | ")[:2] for line in (tmp_path / "held_out.md").read_text().splitlines()[4:8]]
    assert table == [[f"| levels=generated{ends}", "3"] for ends in (":1000..1009", ":1000..1099", ":1000..1999", "")]
    assert (tmp_path / "held_out.png").exists()


@pytest.mark.slow
def test_the_example_of_another_method_is_scored():
    exec(examples("benchmark.md")[0].replace("episodes=1000", "episodes=2"), names := {})
    assert [each.level for each in names["score"].played] == ["generated:0", "generated:1"]
    assert names["score"].mean_x > 100


@pytest.mark.slow
def test_the_stable_baselines3_entry_prints_its_row_and_does_not_train_twice(tmp_path):
    pytest.importorskip("stable_baselines3")
    (words,) = commands("benchmark.md", "sb3_on_levels")
    for episodes, trains in ("1", True), ("2", False):
        command = [sys.executable, *words, "--steps", "2048", "--episodes", episodes, "--out", tmp_path]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        assert "| Stable-Baselines3 PPO, generated | 1 | 2,048 |" in done.stdout, done.stderr
        assert ("2,048 steps" in done.stderr) == trains
