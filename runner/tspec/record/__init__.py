"""`tspec record`: runs a script in this process, and writes a spec for each op that it calls."""
