"""PPO itself: networks, advantages, losses and the update. It knows nothing of Mario."""
