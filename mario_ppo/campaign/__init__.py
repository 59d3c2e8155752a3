"""Many runs: over stages, seeds and settings, in local processes or on Ray."""
