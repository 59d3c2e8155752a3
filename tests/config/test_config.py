import dataclasses
import tomllib
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from mario_ppo.config import SECTIONS, SETTINGS, Config
from mario_ppo.config.choices import check_storable, choose, read_config, to_toml
from mario_ppo.config.presets import PRESETS
from mario_ppo.errors import InputError
from mario_ppo.runs.checkpoint import Checkpoint

EXAMPLES = sorted((Path(__file__).parents[2] / "configs").glob("*.toml"))


def saved(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "настройки 1.toml"
    path.write_bytes(text.encode(encoding))
    return path


def test_setting_names_are_unique_across_sections():
    assert len(SETTINGS) == sum(len(dataclasses.fields(kind)) for kind in SECTIONS.values())


@pytest.mark.parametrize("preset", PRESETS)
def test_a_written_config_reads_back_whole(tmp_path, preset):
    config = Config().updated(PRESETS[preset] | {"lr": 1 / 3, "workers": 3})
    assert read_config(saved(tmp_path, to_toml(config))).own == config.values()


def test_settings_stored_under_other_defaults_keep_their_meaning(tmp_path):
    earlier = Config().updated({"view": "retina-mario", "sticky": 0.25, "colour": "ink"}).values()
    for newer in "paid_speed", "polish_after", "native_bfloat16":
        del earlier[newer]
    for values in earlier, earlier | {"env": "CartPole-v1"}:
        from_file = choose(file=saved(tmp_path, tomli_w.dumps(values | {"format": 1}))).config()
        assert from_file == Config.stored(Checkpoint(values, {}, {}, format=1), tmp_path)
        assert from_file.other_game.env or (from_file.reward.paid_speed, from_file.game.sticky) == (0, 0.25)
        assert from_file.other_game.env or not from_file.guidance.polish_after
        assert not from_file.ppo.native_bfloat16


@given(st.text(st.characters(codec="utf-8")))
def test_any_text_stays_text_in_toml(text):
    config = Config().updated({"encoder": text})
    assert tomllib.loads(to_toml(config))["network"]["encoder"] == config.network.encoder


def test_flags_override_the_file_which_overrides_the_preset(tmp_path):
    path = saved(tmp_path, 'preset = "Classic"\nlr = 0.5\nepochs = 3')
    config = choose(None, path, {"epochs": "4"}).config()
    assert (config.ppo.gae_lambda, config.ppo.lr, config.ppo.epochs) == (1.0, 0.5, 4)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("count", ["1e6", "1_000_000", "1000000.0", '"1e6"'])
def test_a_config_as_people_save_it(tmp_path, encoding, count):
    text = f'[RUN]\r\nTotal-Steps = {count}\r\nbackend = "NES_py"\r\n[Ppo]\r\nLR = 1\r\n'
    values = read_config(saved(tmp_path, text, encoding)).own
    assert values == {"total_steps": 1_000_000, "backend": "nes-py", "lr": 1.0}
    assert type(values["total_steps"]) is int


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gama = 0.9", "no setting 'gama': did you mean gamma"),
        ("[pop]\nlr = 1", "no section 'pop': did you mean ppo"),
        ("total_steps = 1\n[run]\ntotal-steps = 2", "total_steps is set twice"),
        ("lr = nan", "lr cannot be nan"),
        ("max_seconds = inf", "finite"),
        ("epochs = 1.5", "whole number"),
        ("epochs = true", "whole number"),
        ('total_steps = "1,000"', "whole number"),
        ("lr = 0,001", "not valid TOML.*line 1"),
        ("format = 2", "upgrade"),
        (r'saved_path = "D:\trained\best"', r"saved_path has the control character \\b: a backslash.*single quotes"),
        (r'env_arg = ["rom=D:\new"]', r"env_arg has the control character \\n"),
        (r'saved_path = "C:\Users\me"', "not valid TOML.*a backslash.*single quotes"),
        pytest.param("game." * 20_000 + "x = 1", "line 1 has over 100 dots", id="long key"),
        pytest.param("lr = 1\n[" + "game." * 101 + "x]", "line 2 has over 100 dots", id="long section"),
        pytest.param("game." * 30_000 + "x = 1", "over 128 KB", id="large file"),
    ],
)
def test_a_bad_config_names_its_fault(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_config(saved(tmp_path, text))


@given(
    st.sampled_from(sorted(SETTINGS)),
    st.one_of(st.integers(), st.floats(), st.text(), st.booleans(), st.lists(st.none())),
)
def test_any_value_is_taken_or_refused_in_one_line(name, value):
    try:
        config = Config().updated({name: value})
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert Config().updated(config.values()) == config


def test_on_resuming_a_fixed_setting_is_refused_by_name_unless_it_stays_the_same():
    assert Config().resumed({"lr": Config().ppo.lr, "total_steps": "5"}).run.total_steps == 5
    with pytest.raises(InputError, match="gamma cannot change"):
        Config().resumed({"gamma": 0.5})


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_the_examples_are_valid_and_change_something(path):
    assert choose(file=path).config() != Config()


def test_a_file_that_is_not_text_is_refused_and_is_not_taken_as_empty(tmp_path):
    with pytest.raises(InputError, match="not UTF-8 or UTF-16 text: save it as UTF-8"):
        read_config(saved(tmp_path, 'log_path = "café"', "cp1252"))


@pytest.mark.parametrize("written", [r"'D:\trained\best'", r'"D:\\trained\\best"'])
def test_a_windows_path_in_either_right_form_is_read(tmp_path, written):
    text = f"# {'.' * 200}\nsaved_path = {written}"
    assert read_config(saved(tmp_path, text)).own == {"saved_path": r"D:\trained\best"}


@pytest.mark.parametrize(
    ("path", "message"),
    [("a." * 101, "100 dots"), ("a" * 2**17, "128 KB"), ("a\nb", "control"), ("caf\udce9", "log_path.*not text")],
    ids=["dots", "size", "control", "bytes"],
)
def test_settings_that_would_not_read_back_are_refused(path, message):
    with pytest.raises(InputError, match=message):
        check_storable(Config().updated({"log_path": path}))


@pytest.mark.parametrize("named", ["fast", "classic", "a2c"])
@pytest.mark.parametrize("started", ["fast", "classic", "a2c"])
def test_on_resuming_only_the_runs_own_preset_fits(started, named):
    run = choose(started, None, {"hidden": 8, "stage": 2, "total_steps": 5}).config()
    choices = choose(named, None, {"hidden": 8})
    if named == started:
        choices.resuming(run)
    else:
        with pytest.raises(InputError, match=f"the preset {named} conflicts with this run"):
            choices.resuming(run)


def test_another_games_run_fits_the_preset_that_it_started_from():
    run = choose(None, None, {"env": "CartPole-v1"}).config()
    for name in "fast", "general":
        choose(name).resuming(run)
    with pytest.raises(InputError, match="conflicts"):
        choose("a2c").resuming(run)
