"""The docs are checked against the code. `python -m tests.test_docs` rewrites the table of settings."""

import re
import shutil
from pathlib import Path

import pytest

from mario_ppo.agents import original
from mario_ppo.base.settings import alternatives, describe, rules_of
from mario_ppo.config import SECTIONS, SETTINGS
from mario_ppo.config.presets import PRESETS
from mario_ppo.runs import metrics
from mario_ppo.runs.checkpoint import read_checkpoint
from tests.running import rows, run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MARK = "<!-- The rest of this page is written by `python -m tests.test_docs`. -->\n"


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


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
    for old, new in original.FLAGS.items():
        assert f"| `--{old}` | `--{new.replace('_', '-')}`" in page("switching.md")


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(path):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", path.read_text(encoding="utf-8"))
    assert [target for target in targets if not (path.parent / target).exists()] == []
    assert path == PAGES[0] or f"(docs/{path.name})" in PAGES[0].read_text(encoding="utf-8")


def test_the_stable_baselines3_example_trains():
    pytest.importorskip("stable_baselines3")
    (example,) = (code for code in re.findall(r"```python\n(.*?)```", page("python.md"), re.S) if "stable_b" in code)
    names = {}
    exec(example, names)
    assert names["model"].num_timesteps >= 1024
    assert names["model"].ep_info_buffer


def test_the_additions_on_the_extending_page_train(tmp_path):
    shutil.copytree(ROOT / "mario_ppo", tmp_path / "mario_ppo")
    patches = re.findall(r"`(mario_ppo/\S+)`:\n\n```diff\n(.*?)```", page("extending.md"), re.S)
    for name, patch in patches:
        lines, path = patch.splitlines(), tmp_path / name
        before, after = ("".join(line[1:] + "\n" for line in lines if line[:1] != other) for other in "+-")
        assert path.read_text().count(before) == 1, patch
        path.write_text(path.read_text().replace(before, after))
    (command,) = re.findall(r"^mario-ppo (train .*)", page("extending.md"), re.M)
    done = run(*command.split(), "--progress-reward", 0, "--death-penalty", 0, "--eval-share", 0, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    folder = tmp_path / "runs" / "extended"
    logged = rows(folder / "metrics.csv")
    assert float(logged[-1]["feature_size_loss"]) < float(logged[0]["feature_size_loss"])
    assert float(logged[-1]["reward_total"]) > 0
    weights = read_checkpoint(folder / "checkpoints" / "latest.safetensors").weights
    assert weights["trunk.encoders.0.1.weight"].shape == (8, 2, 8, 8)


if __name__ == "__main__":
    text = page("settings.md").partition(MARK)[0] + MARK + settings_tables()
    (ROOT / "docs" / "settings.md").write_text(text, encoding="utf-8")
