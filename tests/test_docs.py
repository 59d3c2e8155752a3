"""The docs are checked against the code. `python -m tests.test_docs` rewrites the table of settings."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mario_ppo
from mario_ppo.base.checking import alternatives, describe
from mario_ppo.base.settings import rules_of
from mario_ppo.cli.parsing import ORIGINAL_FLAGS
from mario_ppo.config import SECTIONS, SETTINGS, as_meant, scope_of
from mario_ppo.config.presets import DEFAULTS, MARIO_DEFAULTS, PRESETS
from mario_ppo.runs import metrics
from tests.running import rows, run, summary

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MARK = "<!-- The rest of this page is written by `python -m tests.test_docs`. -->\n"


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def examples(name, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.S)


def shown(value):
    if value == ():
        return ""
    return str(value).lower() if isinstance(value, bool) else f"{value:,}" if isinstance(value, int) else str(value)


def settings_tables():
    lines = []
    for section in SECTIONS:
        lines += [
            "",
            f"## `[{section}]`",
            "",
            "| Setting | `fast` | `classic` | Takes | Meaning |",
            "|---|---|---|---|---|",
        ]
        for name, (_, field) in (item for item in SETTINGS.items() if item[1][0] == section):
            rules, classic = rules_of(field), PRESETS["classic"].get(name, field.default)
            takes = ", ".join(describe(kind, rules) for kind in alternatives(field.type))
            takes = takes.replace("a whole number", "whole").replace("a finite number", "number")
            cells = (
                f"`{name}`" + " †" * rules.changeable,
                shown(field.default),
                shown(classic) * (classic != field.default),
            )
            lines.append(f"| {' | '.join((*cells, takes, rules.help))} |")
    for preset in "a2c", "general":
        values = ", ".join(f"`{name}` {shown(value)}" for name, value in PRESETS[preset].items())
        lines += ["", f"## The `{preset}` preset", "", f"As `fast`, but for {values}."]
    defaults = {f"`{name}` with `--env`": ("general", values) for name, values in DEFAULTS.items() if values}
    defaults |= {f"`{name}` on Mario": ("fast", values) for name, values in MARIO_DEFAULTS.items()}
    for title, (base, values) in defaults.items():
        listed = ", ".join(f"`{name}` {shown(value)}" for name, value in values.items())
        lines += ["", f"## The defaults of {title}", "", f"As `{base}`, but for {listed}."]
    lines += ["", "## Settings that only some algorithms use", "", "| Used by | Settings |", "|---|---|"]
    users = {
        name: ", ".join(f"`{each}`" for each in DEFAULTS if each in scope_of(name).algorithms) for name in SETTINGS
    }
    for some in dict.fromkeys(each for each in users.values() if each != users["seed"]):
        lines.append(f"| {some} | {', '.join(f'`{name}`' for name in users if users[name] == some)} |")
    return "\n".join(lines) + "\n"


def test_the_settings_page_matches_the_code():
    assert page("settings.md").partition(MARK)[2] == settings_tables()


def test_every_column_is_explained():
    columns = {
        re.sub("^(greedy|sampled|sticky)_", "MODE_", c)
        for c in metrics.METRICS + metrics.EVALUATIONS + metrics.EPISODES + metrics.STAGE_SCORES
    }
    assert [column for column in columns if f"`{column}`" not in page("metrics.md")] == []


def test_every_old_flag_is_mapped():
    for old, new in ORIGINAL_FLAGS.items():
        assert f"| `--{old}` | `--{new.replace('_', '-')}`" in page("commands.md")


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(path):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", path.read_text(encoding="utf-8"))
    assert [target for target in targets if not (path.parent / target).exists()] == []
    assert path == PAGES[0] or f"(docs/{path.name})" in PAGES[0].read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_stable_baselines3_example_trains():
    pytest.importorskip("stable_baselines3")
    (example,) = (code for code in examples("gymnasium.md") if "stable_baselines3 import PPO" in code)
    names = {}
    exec(example, names)
    assert names["model"].num_timesteps >= 1024
    assert names["model"].ep_info_buffer


def test_the_agents_examples_play():
    one, batch = ({}, {})
    for example, names in zip((code for code in examples("python.md") if ".act(" in code), (one, batch), strict=True):
        exec(example, names)
    assert one["info"]["cleared"]
    assert (batch["info"]["x"] > 200).all()


@pytest.mark.slow
def test_the_training_example_trains(tmp_path):
    (example,) = (code for code in examples("python.md") if "runs/from-python" in code)
    (tmp_path / "example.py").write_text(example)
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert summary(tmp_path / "runs" / "from-python")["steps"] >= 20_000
    assert float(done.stdout) > 40


@pytest.mark.slow
def test_the_on_update_example_stops_its_run(tmp_path):
    (example,) = (code for code in examples("python.md") if "runs/short" in code)
    (tmp_path / "example.py").write_text(example)
    subprocess.run([sys.executable, "example.py"], cwd=tmp_path, check=True)
    assert summary(tmp_path / "runs" / "short").items() >= {"ended": "stopped by on_update", "steps": 10_240}.items()


@pytest.mark.slow
def test_the_onnx_example_plays_the_greedy_episode_without_torch(cli, tmp_path, monkeypatch):
    """tests/agents/test_export.py has the small cases of exporting."""
    pytest.importorskip("onnxruntime")
    monkeypatch.chdir(tmp_path)
    export, play = (line.split()[1:] for line in examples("python.md", "bash")[0].splitlines())
    assert cli(*export)[0] == 0
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    variables = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
    done = subprocess.run([sys.executable, ROOT / play[0], *play[1:]], env=variables, capture_output=True, text=True)
    score = mario_ppo.load("builtin:stages", stage="1-1").score("greedy")
    assert done.stdout == f"Cleared at x={score.mean_x:.0f} after {score.mean_steps:.0f} steps.\n", done.stderr


@pytest.mark.slow
def test_the_commands_on_the_extending_page_work(tmp_path):
    """tests/base/test_user_code.py has a small case, with the same file."""
    (tmp_path / "mine.py").write_text(examples("extending.md")[0])
    assignment, *commands = examples("extending.md", "bash")[0].splitlines()
    for command in commands:
        done = run(*command.replace("$PARTS", assignment.split('"')[1]).split()[1:], cwd=tmp_path)
        assert (done.returncode, "warning" in done.stderr) == (0, False), done.stderr
    assert summary(tmp_path / "runs" / "mine")["steps"] == 8192
    assert rows(tmp_path / "runs" / "mine" / "eval.csv")
    assert "sticky" in done.stdout


def test_the_general_policy_clears_the_level_that_the_levels_page_has_you_write(tmp_path):
    (level := tmp_path / "my.level").write_text(examples("levels.md", "text")[0])
    done = run("eval", "--levels", level, "--checkpoint", "builtin:general", "--mode", "greedy", "--json")
    assert json.loads(done.stdout)["results"][0]["clear_rate"] == 1


def test_the_controllers_examples_run():
    for example in examples("whole-game.md"):
        exec(example, names := {})
        assert callable(names["controller"])


if __name__ == "__main__":
    text = page("settings.md").partition(MARK)[0] + MARK + settings_tables()
    (ROOT / "docs" / "settings.md").write_text(text, encoding="utf-8")
    frozen = ROOT / "tests" / "data" / "old-settings.json"
    frozen.write_text(json.dumps(as_meant({}) | json.loads(frozen.read_text()), indent=0) + "\n")
