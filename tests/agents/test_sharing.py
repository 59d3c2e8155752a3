import contextlib
import dataclasses
import json
import shlex

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import mario_ppo
from mario_ppo.config.sharing import shared_settings
from mario_ppo.emulator.roms import cartridge
from mario_ppo.levels.generator import generate
from mario_ppo.levels.text import level_text
from mario_ppo.runs.checkpoint import read_checkpoint

pytest.importorskip("huggingface_hub")

GAME = "tests.agents.guarded_game:Guarded-v0"
FEW = "--episodes", 1, "--workers", 0
PUBLISH = "publish", "--repo", "me/model", *FEW

# Any text, around a word that is long enough to be in no file by chance, and that no format would escape.
WORDS = st.text("ghjkmpqvwxzGHJKMPQVWXZ23456789", min_size=8, max_size=12).map("zq{}".format)
AROUND = st.text(st.characters(exclude_categories=["C"], exclude_characters="/\\#?%:"), max_size=6)
SECRETS = st.tuples(AROUND, WORDS, AROUND)
FORMS = st.sampled_from(["{}", '"{}"', '[1, "{}"]', "{{ {} = 1 }}", "7 # {}", "/home/{}/data"])


def assert_absent(secrets, folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert files
    assert not [(file.name, word) for file in files for _, word, _ in secrets if word.encode() in file.read_bytes()]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    arguments = ["password=sesame", "length=4", "colour=teal"]
    mario_ppo.train(folder, env=GAME, env_arg=arguments, total_steps=0, workers=0, eval_share=0, hidden=8)
    return folder


@pytest.mark.parametrize("ending", [".safetensors", pytest.param(".onnx", marks=pytest.mark.slow)])
@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(SECRETS, min_size=6, max_size=6), FORMS)
def test_no_text_of_the_users_is_in_any_shared_file(cli, run, tmp_path_factory, ending, secrets, form):
    password, argument, logs, project, folder, note = map("".join, secrets)
    stored, named = read_checkpoint(run / "checkpoints" / "latest.safetensors"), ("--env", GAME)
    own = {"env_arg": [f"password=sesame{password}", f"more={form.format(argument)}"]}
    own |= {"log_path": f"/home/{logs}/{logs}", "wandb": f"{project}/{project}"}
    notes = {"note": note, "started_from": note, "score": {"run_dir": note}, "versions": {"mine": f"/{note}"}}
    (home := tmp_path_factory.mktemp("home") / folder).mkdir()
    changed = {"settings": stored.settings | own, "about": stored.about | notes, "progress": stored.progress | notes}
    (source := home / f"{folder}.safetensors").write_bytes(dataclasses.replace(stored, **changed).to_bytes())

    out = home / "out"
    assert cli(*PUBLISH, "--checkpoint", source, *named, "--out", out)[0] == 0
    assert cli("export", "--checkpoint", source, "--out", out / "small.safetensors")[0] == 0
    mario_ppo.load(source, env=GAME).export(out / f"from-python{ending}")
    (out / "for-wandb.json").write_text(json.dumps(shared_settings(changed["settings"])))
    assert (out / "replay.mp4").exists()
    assert_absent(secrets, out)


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(SECRETS, st.sampled_from(["guide_from", "teachers", "saved_path", "log_path", "assist"]))
def test_no_part_of_a_path_is_in_a_shared_mario_model(cli, hasty, tmp_path_factory, secret, name):
    stored, folder = read_checkpoint(hasty), tmp_path_factory.mktemp("paths")
    own = {name: "/{0}/{0}".format("".join(secret)), "eval_share": 0.1, "assist_until_x": 100 * (name == "assist")}
    (folder / "source").write_bytes(dataclasses.replace(stored, settings=stored.settings | own).to_bytes())
    out = folder / "out" / "a.safetensors"
    assert cli("export", "--checkpoint", folder / "source", "--out", out)[0] == 0
    assert_absent([secret], out.parent)
    assert bool(mario_ppo.load(out).settings["assist"]) == (name == "assist")


@pytest.mark.parametrize("ending", [".safetensors", pytest.param(".onnx", marks=pytest.mark.slow)])
@settings(max_examples=1, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(SECRETS)
def test_no_path_of_a_level_or_a_cartridge_is_shared(cli, hasty, tmp_path_factory, ending, secret):
    stored, name = read_checkpoint(hasty), "".join(secret)
    (home := tmp_path_factory.mktemp("own") / name).mkdir()
    level, rom, out = home / f"{name}.level", home / f"{name}.nes", home / "out"
    level.write_text(level_text(generate(3)), encoding="utf-8")
    rom.write_bytes(cartridge("smb").image)
    own = {"levels": str(level), "eval_levels": f"/{name}.level", "eval_share": 0.1, "rom": str(rom), "frame_skip": 40}
    (source := home / "source").write_bytes(dataclasses.replace(stored, settings=stored.settings | own).to_bytes())

    assert cli(*PUBLISH, "--checkpoint", source, "--out", out)[0] == 0
    mario_ppo.load(source).export(out / f"from-python{ending}")
    assert "| level 1 | sticky |" in (out / "README.md").read_text()
    assert_absent([secret], out)
    assert "without its level files" in cli("eval", "--checkpoint", out / "model.safetensors", "--rom", "smb")[2]
    assert "cannot hold a level file" in cli("record", "--checkpoint", source, "--out", home / "data")[2]


def test_onnx_names_each_argument_and_holds_no_text_or_path(run, tmp_path):
    onnx = pytest.importorskip("onnx")
    mario_ppo.load(run, env=GAME).export(out := tmp_path / "a.onnx", share_env_arg="colour")
    metadata = {entry.key: entry.value for entry in onnx.load(out).metadata_props}
    assert json.loads(metadata["env_arg"]) == ["password=(not shared)", "length=4", "colour=teal"]
    assert not [word for word in ("sesame", str(run), ".py") if word.encode() in out.read_bytes()]


def test_a_shared_model_names_its_arguments_and_asks_for_those_left_out(cli, run, tmp_path):
    code, output, _ = cli(*PUBLISH, "--checkpoint", run, "--env", GAME, "--out", tmp_path, "--share-env-arg", "colour")
    assert (code, [str(file) in output for file in tmp_path.iterdir()]) == (0, [True] * 3)
    model, card = tmp_path / "model.safetensors", (tmp_path / "README.md").read_text()
    for page in card, cli("info", model)[1]:
        assert "password=(not shared), length=4, colour=teal" in page

    command = next(line for line in card.splitlines() if line.startswith("mario-ppo eval"))
    words = [model if word == "hf://me/model" else word.replace("VALUE", "sesame") for word in shlex.split(command)[1:]]
    assert json.loads(cli(*words, "--workers", 0, "--json")[1])["results"][0]["mean_return"] == 4
    code, _, errors = cli("eval", "--checkpoint", model, "--env", GAME)
    assert (code, errors.endswith("add --env-arg password=VALUE\n")) == (2, True)
    with contextlib.closing(mario_ppo.load(model, env=GAME, env_arg="password=sesame").make_env()) as env:
        assert env.metadata["render_fps"] == 10
    with pytest.raises(mario_ppo.InputError, match="not trained with that length"):
        mario_ppo.load(model, env=GAME, env_arg=["password=sesame", "length=9"])


def test_a_key_to_share_must_be_one_of_the_arguments(cli, run, tmp_path):
    code, _, errors = cli(
        "export", "--checkpoint", run, "--out", tmp_path / "a.safetensors", "--share-env-arg", "color"
    )
    assert (code, "did you mean colour" in errors, list(tmp_path.iterdir())) == (2, True, [])


def test_sharing_keeps_every_other_setting_and_the_notes_that_readers_need(cli, hasty, tmp_path):
    stored, notes = read_checkpoint(hasty), {"temperature": 0.25, "started_from": "0f" * 32}
    (tmp_path / "source").write_bytes(dataclasses.replace(stored, about=stored.about | notes).to_bytes())
    assert cli("export", "--checkpoint", tmp_path / "source", "--out", tmp_path / "a.safetensors")[0] == 0
    shared = read_checkpoint(tmp_path / "a.safetensors")
    assert shared.settings == stored.settings
    assert shared.about.items() >= (notes | {name: stored.about[name] for name in ("versions", "observations")}).items()
