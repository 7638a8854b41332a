"""`tspec bench`. `run` and `sizes` belong to the command; `measuring`, `stopwatch` and `memory` run in a worker."""
