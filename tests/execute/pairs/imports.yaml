registered_op:
  wrong: values
  spec: {import: registered_op.py, op: torch.ops.tested.double, reference: "$:ref"}
  code: |
    library = torch.library.Library("tested", "DEF")
    library.define("double(Tensor x) -> Tensor")
    library.impl("double", lambda x: x * (2 + WRONG), "CPU")
    def ref(x): return x + x
module_of_the_working_folder:
  wrong: values
  spec: {op: "module_of_the_working_folder:Ops.negate", reference: torch.neg}
  code: |
    class Ops:
        negate = staticmethod(lambda x: -x + WRONG)
namesakes:
  wrong: values
  spec: {op: "one/kernel.py:op", check: "two/kernel.py:check"}
  files:
    one/helpers.py: SCALE = 2 + WRONG
    one/kernel.py: "import helpers\ndef op(x): return x * helpers.SCALE"
    two/helpers.py: HALF = 0.5
    two/kernel.py: "import helpers\ndef check(result, x): return result * helpers.HALF, x"
member_of_a_package:
  wrong: values
  spec: {op: "source/package/kernel.py:op", reference: torch.neg}
  files:
    source/package/__init__.py: from .kernel import op
    source/package/kernel.py: "from .constants import SHIFT\ndef op(x): return SHIFT - x"
    source/package/constants.py: SHIFT = int(WRONG)
named_like_the_standard_library:
  wrong: values
  spec: {op: "standard/statistics.py:op", reference: "standard/random.py:ref"}
  files:
    standard/statistics.py: "import statistics\ndef op(x): return x * statistics.mean([2, 2 + WRONG])"
    standard/random.py: "import random\ndef ref(x): return x * random.choice([2])"
named_like_a_package:
  wrong: values
  spec: {op: "installed/junitparser.py:op", reference: "installed/pluggy.py:ref"}
  files:
    installed/junitparser.py: "def op(x): return -x + WRONG"
    installed/pluggy.py: "from pluggy import HookspecMarker\ndef ref(x): return -x"
odd_paths_and_names:
  wrong: values
  spec:
    name: "../é \"'\\ {x} # 1"
    op: "d'été \"2\"/mon noyau.v2.py:négatif"
    reference: "d'été \"2\"/mon noyau.v2.py:ref"
    inputs: {torch: {shape: [N]}, result: {shape: [N]}, print: {shape: [N]}, text: "'\"\\ \n# 1e5"}
    kwargs: {class: {text: "1e5"}}
  files:
    "d'été \"2\"/mon noyau.v2.py": |
      def ref(a, b, c, text, **kwargs): return a + b + c + len(text) + len(kwargs["class"])
      def négatif(*args, **kwargs): return ref(*args, **kwargs) + WRONG
own_backend:
  wrong: values
  spec: {op: torch.neg, backend: "$:lower"}
  code: |
    def lower(op): return lambda x: op(x) + WRONG
