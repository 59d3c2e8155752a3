import dataclasses
import tomllib
from pathlib import Path

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from mario_ppo.config import SECTIONS, SETTINGS, Config, chosen_values, read_config
from mario_ppo.errors import InputError
from mario_ppo.presets import PRESETS

EXAMPLES = sorted((Path(__file__).parents[1] / "configs").glob("*.toml"))


def saved(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "настройки 1.toml"
    path.write_bytes(text.encode(encoding))
    return path


def test_setting_names_are_unique_across_sections():
    assert len(SETTINGS) == sum(len(dataclasses.fields(kind)) for kind in SECTIONS.values())


@pytest.mark.parametrize("preset", PRESETS)
def test_a_written_config_reads_back_whole(tmp_path, preset):
    config = Config().updated(PRESETS[preset] | {"lr": 1 / 3, "workers": 3})
    assert read_config(saved(tmp_path, config.to_toml())) == config.values()


def test_settings_stored_under_other_defaults_keep_their_meaning(tmp_path):
    earlier = Config().updated({"view": "retina-mario", "sticky": 0.25}).values()
    for newer in "paid_speed", "polish_after", "native_bfloat16", "caution_after", "lr_restart":
        del earlier[newer]
    for values in earlier, earlier | {"env": "CartPole-v1"}:
        from_file = Config().updated(read_config(saved(tmp_path, tomli_w.dumps(values))))
        assert from_file == Config.stored(values, tmp_path)
        assert from_file.other_game.env or (from_file.reward.paid_speed, from_file.game.sticky) == (0, 0.25)
        assert from_file.other_game.env or not from_file.guidance.polish_after
        assert from_file.other_game.env or not from_file.guidance.caution_after
        assert not from_file.ppo.native_bfloat16 and not from_file.ppo.lr_restart


@given(st.text(st.characters(codec="utf-8")))
def test_any_text_stays_text_in_toml(text):
    config = Config().updated({"encoder": text})
    assert tomllib.loads(config.to_toml())["network"]["encoder"] == config.network.encoder


def test_flags_override_the_file_which_overrides_the_preset(tmp_path):
    path = saved(tmp_path, 'preset = "Classic"\nlr = 0.5\nepochs = 3')
    config = Config().updated(chosen_values(None, path, {"epochs": "4"}))
    assert (config.ppo.gae_lambda, config.ppo.lr, config.ppo.epochs) == (1.0, 0.5, 4)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("count", ["1e6", "1_000_000", "1000000.0", '"1e6"'])
def test_a_config_as_people_save_it(tmp_path, encoding, count):
    text = f'[RUN]\r\nTotal-Steps = {count}\r\nbackend = "NES_py"\r\n[Ppo]\r\nLR = 1\r\n'
    values = read_config(saved(tmp_path, text, encoding))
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
    assert Config().updated(chosen_values(None, path, {})) != Config()
