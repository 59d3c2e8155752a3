import pytest

from mario_ppo.campaign.plan import plan, variants
from mario_ppo.config import SETTINGS, Config
from mario_ppo.config.choices import choose, to_toml
from mario_ppo.config.presets import DEFAULTS, MARIO_DEFAULTS
from mario_ppo.errors import InputError

PENDULUM = {"env": "Pendulum-v1"}


def test_the_tables_name_only_real_settings():
    for names in (*DEFAULTS.values(), *MARIO_DEFAULTS.values()):
        assert set(names) <= set(SETTINGS)


def test_td3_is_ddpg_with_three_switches_that_flags_override():
    ddpg, td3 = (choose(flags=PENDULUM | {"algorithm": name}).config().values() for name in ("ddpg", "td3"))
    assert {name for name in td3 if td3[name] != ddpg[name]} == {
        "algorithm",
        "twin_critics",
        "target_noise",
        "actor_delay",
    }
    changed = choose(flags=PENDULUM | {"algorithm": "td3", "twin_critics": False}).config().off_policy
    assert (changed.twin_critics, changed.actor_delay) == (False, 2)


@pytest.mark.parametrize("flags", [{"algorithm": "a3c"}, PENDULUM | {"algorithm": "td3"}])
def test_a_runs_config_file_is_taken_back_but_not_by_another_algorithm(tmp_path, flags):
    config = choose(flags=flags).config()
    (path := tmp_path / "config.toml").write_text(to_toml(config))
    assert choose(file=path).config() == config
    with pytest.raises(InputError, match="ppo does not use"):
        choose(file=path, flags={"algorithm": "ppo"}).config()


def test_an_unused_setting_in_a_written_file_is_refused(tmp_path):
    (path := tmp_path / "mine.toml").write_text("algorithm = 'a3c'\nclip_range = 0.1")
    with pytest.raises(InputError, match="a3c does not use clip_range"):
        choose(file=path).config()


def test_a_campaign_gives_each_algorithm_its_own_defaults():
    jobs = plan(choose(flags=PENDULUM), variants([f"algorithm={','.join(DEFAULTS)}"], []), 1, 1)
    for job, algorithm in zip(jobs, DEFAULTS, strict=True):
        alone = choose(flags=PENDULUM | {"algorithm": algorithm, "eval_half": True})
        assert Config().updated(job.values) == alone.config()
