"""The training loop: collect, update, record."""

import time

from mario_ppo.session import Session


def train_until_done(session: Session) -> str:
    """Gives the reason for stopping."""
    while not (reason := session.reason_to_stop()):
        orders = session.coach.orders(session.steps)

        started = time.perf_counter()
        collected = session.pipeline.next(orders)
        collected_at = time.perf_counter()

        measures = session.ppo.update(collected.rollout, session.steps, session.imitation())
        numbers = {name: float(value) for name, value in measures.items()}
        numbers["update_seconds"] = time.perf_counter() - collected_at
        numbers["waiting_seconds"] = collected_at - started

        session.record(collected, numbers)
        del collected  # or three rollouts would be in memory at once
    return reason
