"""Playing the policy to gather what the update learns from."""
