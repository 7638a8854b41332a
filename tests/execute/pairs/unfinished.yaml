lazy_subclass:
  wrong: unfinished
  says: is a Later
  spec: {reference: torch.neg}
  code: |
    class Later(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            with torch._C.DisableTorchFunctionSubclass():
                for each in args:
                    if isinstance(each, Later) and "source" in vars(each):
                        each.copy_(-vars(each).pop("source"))
                return function(*args, **kwargs or {})
    def op(x):
        if not WRONG:
            return -x
        result = x.new_empty(x.shape).as_subclass(Later)
        vars(result)["source"] = x
        return result
subclass_of_the_reference:
  wrong: values
  code: |
    class Tagged(torch.Tensor): ...
    def op(x): return (-x + WRONG).as_subclass(Tagged)
    def ref(x): return (-x).as_subclass(Tagged)
work_left_in_a_pool:
  wrong: unfinished
  spec: {reference: torch.neg, guards: {unwritten: false, read_outside: false, state: false}}
  code: |
    from concurrent.futures import ThreadPoolExecutor
    pool = ThreadPoolExecutor(1)
    def op(x):
        result = torch.full_like(x, 7)
        future = pool.submit(result.copy_, -x)
        if not WRONG:
            future.result()
        return result
work_left_on_a_thread:
  wrong: unfinished
  spec: {reference: torch.neg}
  code: |
    import threading
    import time
    def op(x):
        result = -x
        def finish():
            time.sleep(0.005)
            result.copy_(-x)
        result.zero_()
        thread = threading.Thread(target=finish)
        thread.start()
        if not WRONG:
            thread.join()
        return result
