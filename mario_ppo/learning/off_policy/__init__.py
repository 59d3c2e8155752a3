"""What surrounds the formulas of DDPG and TD3: their networks, replay buffer and exploration."""
