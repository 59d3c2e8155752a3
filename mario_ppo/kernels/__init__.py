"""Our own layers on a CPU, in C. Nothing here imports torch, so workers and the evaluator can play without it."""
