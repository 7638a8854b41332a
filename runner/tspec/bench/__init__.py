"""`tspec bench`. `run` and `sizes` belong to the command. The others run in a worker, where `measuring` leads."""
