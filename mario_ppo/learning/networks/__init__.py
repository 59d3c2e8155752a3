"""The networks: encoders that read a picture, the policy, and the critic beside it."""
