"""The expected pitches and lengths come from the chip's documented formulas."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mario_ppo.game.actions import A
from mario_ppo.game.replay import Playback, Replay
from mario_ppo.game.stages import Stage
from mario_ppo.sound.chip import EMULATED_CYCLES, SAMPLE_RATE, Chip

CLOCKS = {50: 1_662_607, 60: 1_789_773}
RATES = pytest.mark.parametrize("rate", CLOCKS)


def heard(rate, writes, frames=30):
    chip = Chip(rate)
    first = [(0, register, value) for register, value in {0x15: 15, **writes}.items()]
    return np.concatenate([chip.run_frame(first)] + [chip.run_frame([]) for _ in range(frames - 1)]).astype(float)


def pitch(samples):
    """That of the strongest tone."""
    return np.abs(np.fft.rfft(samples * np.hanning(len(samples)), 4 * SAMPLE_RATE)).argmax() / 4


def length(samples, edge=100):
    """Seconds until the wave's last edge."""
    return np.flatnonzero(np.abs(np.diff(samples)) > edge)[-1] / SAMPLE_RATE


@RATES
@pytest.mark.parametrize(("first", "steps"), [(0, 16), (4, 16), (8, 32)])
@pytest.mark.parametrize("period", [84, 253, 700])
def test_a_note_has_its_pitch(rate, first, steps, period):
    samples = heard(rate, {first: 0xBF, first + 2: period & 255, first + 3: period >> 8}, 15)
    assert pitch(samples) == pytest.approx(CLOCKS[rate] / steps / (period + 1), abs=0.5)


@RATES
@pytest.mark.parametrize(
    ("writes", "quarter_frames"),
    [
        ({0: 0x9F, 2: 60, 3: 0x00}, 2 * 10),  # the length counter
        ({4: 0x9F, 6: 60, 7: 0x20}, 2 * 40),
        ({12: 0x1F, 14: 3, 15: 0x10}, 2 * 20),
        ({0: 0x83, 2: 60, 3: 0x08}, 1 + 15 * 4),  # the envelope, which falls by one in every four
        ({8: 25, 10: 20, 11: 0x08}, 1 + 25),  # the linear counter
        ({0: 0xBF, 1: 0x89, 2: 255, 3: 0x08}, 2 * 5),  # the sweep: 255, 127, 63, 31, 15, and 7 is too short
    ],
)
def test_a_note_has_its_length(rate, writes, quarter_frames):
    assert length(heard(rate, writes)) == pytest.approx(quarter_frames / 4 / rate, abs=0.002)


@pytest.mark.parametrize(("rate", "period"), [(50, 188), (60, 202)])
def test_short_noise_repeats_after_93_steps(rate, period):
    samples = heard(rate, {12: 0x3F, 14: 0x88, 15: 0})[2000:6000]
    likeness = np.correlate(samples, samples[:2000])
    assert 100 + likeness[100:800].argmax() == pytest.approx(93 * period / CLOCKS[rate] * SAMPLE_RATE, abs=1)


def test_two_pulses_are_less_than_twice_as_loud_as_one():
    one = {0: 0xBF, 2: 100, 3: 0}
    ratio = heard(50, one | {4: 0xBF, 6: 100, 7: 0}).std() / heard(50, one).std()
    assert ratio == pytest.approx((8128 / 15 + 100) / (8128 / 30 + 100), rel=0.01)


def test_a_channel_that_is_switched_off_is_silent():
    assert not heard(50, {0x15: 14, 0: 0xBF, 2: 100, 3: 0}).any()


@pytest.mark.parametrize(("rom", "rate"), [("smb", 50), ("lost-levels", 60)])
def test_the_games_jump_starts_on_its_note_and_rises_by_its_sweep(rom, rate):
    playback, chip = Playback(Replay(Stage(1, 1, rom), 1, bytes([0] * 50 + [A] * 55)), "native"), Chip(rate)
    frames = playback.consoles.emulator.listen(0)
    list(playback)
    # The jump takes the first pulse from the music, until the game switches that channel off.
    frames = [writes[np.isin(writes[:, 1], (0, 1, 2, 3, 0x15, 0x17))] for writes in frames[-60:]]
    start = next(n for n, writes in enumerate(frames) if any(r == 1 and v & 0x80 for _, r, v in writes))
    end = next(n for n, writes in enumerate(frames) if n > start and [0x15, 14] in writes[:, 1:].tolist())
    sounds = np.array([chip.run_frame(writes) for writes in frames[start : end + 1]], float)
    first, last = (dict(np.concatenate(frames[start:until])[:, 1:].tolist()) for until in (start + 1, end))

    period = (first[3] & 7) << 8 | first[2]
    assert pitch(sounds[:2].ravel()) == pytest.approx(CLOCKS[rate] / 16 / (period + 1), rel=0.02)
    sweeps, shift = 2 * 12 / ((last[1] >> 4 & 7) + 1), last[1] & 7  # in 12 frames
    rise = pitch(sounds[24:26].ravel()) / pitch(sounds[12:14].ravel())
    assert rise > 1.3 and rise == pytest.approx((1 - 2.0**-shift) ** -sweeps, rel=0.04)
    # The game changes the envelope's period twice. Each frame takes 4 / (period + 1) from a volume of 15.
    periods = [dict(np.concatenate(frames[start : n + 1])[:, 1:].tolist())[0] & 15 for n in range(start, end)]
    faded = np.searchsorted(np.cumsum(4 / (np.array(periods) + 1)), 15) + 1
    assert length(sounds.ravel()) * rate == pytest.approx(faded, abs=3)


WRITE = st.tuples(st.integers(0, EMULATED_CYCLES + 600), st.integers(0, 0x17), st.integers(0, 255))


@RATES
@given(frames=st.lists(st.lists(WRITE, max_size=30), max_size=4))
def test_any_writes_give_one_frame_of_samples(rate, frames):
    chip = Chip(rate)
    chip.run_frame([(0, 0x15, 15)])
    with np.errstate(all="raise", under="ignore"):
        assert [len(chip.run_frame(sorted(writes))) for writes in frames] == [SAMPLE_RATE // rate] * len(frames)
