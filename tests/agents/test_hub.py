import dataclasses
import json
import os
import subprocess
import sys

import pytest
import torch

from mario_ppo.agents.description import describe, model_card
from mario_ppo.evaluation.scoring import Score
from mario_ppo.runs.checkpoint import read_checkpoint
from tests.agents.mock_hub import TOKEN, mock_hub

yaml = pytest.importorskip("yaml")
pytest.importorskip("huggingface_hub")

# The Hub's library reads its address once, on import. So the commands run in one fresh process.
_RUN_COMMANDS = """
import contextlib, io, json, os, sys
from mario_ppo.cli import main

for os.environ["HF_TOKEN"], words in json.loads(sys.argv[1]):
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(io.StringIO()) as errors:
        code = main(words)
    print(json.dumps([code, output.getvalue(), errors.getvalue()]))
"""
FEW = "--episodes", "2", "--workers", "0"


def changed(path, **settings):
    checkpoint = read_checkpoint(path)
    return dataclasses.replace(checkpoint, settings=checkpoint.settings | settings).to_bytes()


@pytest.fixture(scope="module")
def visit(hasty, tmp_path_factory):
    """The mock after some commands, and each command's exit code, output and errors."""
    folder = tmp_path_factory.mktemp("hub")
    (folder / "model").write_bytes(changed(hasty, log_path="/home/secret/logs"))
    (folder / "trap.py").write_text("open('sprung', 'w')")
    torch.save({}, folder / "pickle")
    publish = "publish", "--checkpoint", "model", *FEW, "--repo"
    commands = {
        "publish": (TOKEN, [*publish, "me/mario", "--private"]),
        "firm": (TOKEN, [*publish, "firm/mario"]),
        "local": (TOKEN, ["eval", "--checkpoint", "model", *FEW, "--json"]),
        "remote": (TOKEN, ["eval", "--checkpoint", "hf://me/mario", *FEW, "--json"]),
        "info": (TOKEN, ["info", "hf://me/mario@main", "--json"]),
        "no token": ("", [*publish, "me/other"]),
        "wrong token": ("wrong", [*publish, "me/other"]),
        "bad name": (TOKEN, [*publish, "me/a b"]),
        "public": (TOKEN, [*publish, "them/open", "--private"]),
        **{name: (TOKEN, ["eval", "--checkpoint", f"hf://them/{name}"]) for name in ("absent", "trap", "pickle")},
    }
    with mock_hub() as hub:
        hub.files["them/trap"] = {"model.safetensors": changed(hasty, encoder="trap:net"), "trap.py": b""}
        hub.files["them/pickle"] = {"model.safetensors": (folder / "pickle").read_bytes()}
        hub.files["them/open"], hub.private["them/open"] = {}, False
        variables = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
        variables |= {"HF_ENDPOINT": hub.address, "HF_HOME": str(folder / "home"), "no_proxy": "127.0.0.1"}
        command = [sys.executable, "-c", _RUN_COMMANDS, json.dumps(list(commands.values()))]
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return hub, dict(zip(commands, map(json.loads, done.stdout.splitlines()), strict=True)), folder


def test_a_published_model_loads_back_and_scores_as_its_card_says(visit):
    hub, results, _ = visit
    assert [results[name][0] for name in ("publish", "local", "remote", "info")] == [0] * 4, results
    remote, local = (json.loads(results[name][1]) for name in ("remote", "local"))
    assert remote == local | {"checkpoints": {"1-1": {"file": "hf://me/mario", "steps": 0}}}
    files = hub.files["me/mario"]
    assert (sorted(files), hub.private["me/mario"]) == (["README.md", "model.safetensors", "replay.mp4"], True)
    assert files["replay.mp4"][4:8] == b"ftyp"
    assert not any(b"secret" in content for content in files.values())
    for score in json.loads(results["remote"][1])["results"]:
        row = "| {stage} | {mode} | {episodes} | {mean_return:.2f} | {clear_rate:.0%} | {mean_x:.0f} |".format(**score)
        assert row in files["README.md"].decode()


def test_an_organisations_default_is_left_alone_and_the_visibility_is_told(visit):
    hub, results, _ = visit
    assert (hub.private["firm/mario"], "firm/mario, which is private" in results["firm"][1]) == (True, True)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("no token", "hf auth login"),
        ("wrong token", "answered 401"),
        ("bad name", "give hf://USER/REPO"),
        ("public", "nothing was uploaded"),
        ("absent", "check the name"),
        ("trap", "add --encoder 'trap:net'"),
        ("pickle", "not a mario-ppo checkpoint"),
    ],
)
def test_a_refusal_is_one_line_and_nothing_is_uploaded_or_run(visit, name, words):
    hub, results, folder = visit
    code, _, errors = results[name]
    assert (code, words in errors.splitlines()[-1], "Traceback" in errors) == (2, True, False), errors
    assert ("me/other" in hub.files, hub.files["them/open"], hub.fetched) == (False, {}, {"model.safetensors"})
    assert not (folder / "sprung").exists()


def test_text_in_a_card_stays_text(hasty):
    odd = 'x"\n---\nlicense: mit\n```\n<script>[a](b)|'
    model = dataclasses.replace(describe(hasty), env=odd, versions={odd: odd})
    card = model_card("me/mario", model, [Score(odd, "greedy", 1, 0, 0, 3, 1.5)], has_film=False)
    _, front, body = card.split("---\n", 2)
    assert "license" not in yaml.safe_load(front)
    assert yaml.safe_load(front)["model-index"][0]["results"][0]["dataset"]["name"] == odd
    assert (body.count("```"), "<script>" in body, "[a](b)" in body) == (4, False, False)


def test_out_refuses_a_folder_in_use(cli, hasty, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    code, _, errors = cli("publish", "--checkpoint", hasty, "--repo", "me/mario", "--out", tmp_path)
    assert (code, "new or empty" in errors, (tmp_path / "README.md").read_text()) == (2, True, "mine")
