import numpy as np

from mario_ppo.config import Config
from mario_ppo.evaluation.decisions import Decision, Witness
from mario_ppo.game import memory
from mario_ppo.kernels.network import Choice
from mario_ppo.viewing.filming import Shot
from mario_ppo.viewing.overlay import overlay

TASK = Config().mario


class LooksAtOnePixel:
    spec, temperature = TASK.spec, 1.0

    def quickest(self):
        return self

    def choose(self, observations, noise, memory=None):
        logits = np.zeros((len(observations["frames"]), self.spec.actions))
        logits[:, 2] = observations["frames"][:, -1, 20, 60] / 10
        log_probs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        return Choice(logits.argmax(axis=1), log_probs, np.zeros(len(logits)))


def test_the_heat_is_where_the_policy_looks_even_when_it_is_sure():
    seen, decisions = TASK.spec.allocate(1), []
    seen["frames"][0, :, 20, [5, 60]] = 200
    assert Witness(LooksAtOnePixel(), TASK, decisions.append).choose(seen, None).actions == [2]
    expected = np.zeros((8, 10))
    expected[20 * 8 // 48, 60 * 10 // 64] = 20
    assert decisions[0].probabilities[2] > 0.9999 and np.allclose(decisions[0].heat, expected)
    assert seen["frames"].sum() == 200 * 2 * seen["frames"].shape[1]


def test_the_panel_shows_each_frames_own_decision_and_x():
    def panel(frame, x=0):
        ram = np.zeros(0x800, np.uint8)
        ram[memory.X_PIXEL] = x
        return decorate(Shot(frame, np.zeros((240, 256, 3), np.uint8), ram))[:, 512:]

    heat, view = np.zeros((8, 10)), np.zeros((2, 48, 64), np.uint8)
    heat[0, 9] = 5
    hot, blind = (Decision((0, 1), np.array([0.5, 0.5]), 0, 0.0, *seen) for seen in ((view, heat), (None, None)))
    decorate = overlay({3: hot, 7: blind})
    assert panel(0)[30, 265, 2] > 150 and not panel(0)[30, 20].any()
    assert np.array_equal(panel(0), panel(6)) and not np.array_equal(panel(6), panel(7))
    assert not np.array_equal(panel(0), panel(0, x=9))
