extends: _loop.yaml
#        ^ `extends` makes a loop: `inheritance.yaml` -> `_loop.yaml` -> `_loop.yaml`
