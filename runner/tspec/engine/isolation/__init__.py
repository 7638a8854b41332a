"""Workers in processes of their own, forked from a template process that has imported torch once.

The engine's side is `template`, `process` and `deaths`; the other side is `forking`, `serving` and `clock`.
"""
