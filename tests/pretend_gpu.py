"""A stand-in for CUDA that computes on the CPU, and refuses what a real GPU would refuse.

It finds tensors that are on the wrong device. It says nothing about speed, memory or rounding.
"""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CUDA = torch.device("cuda")
_MAY_MIX = ("copy_", "to", "__set__", "_has_compatible_shallow_copy_type", "_fused_adam_")


def is_there(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def _is_cuda(value):
    return isinstance(value, torch.device | str) and str(value).startswith("cuda")


def _tensors(values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def _place(result, there):
    for tensor in _tensors(result):
        tensor.untyped_storage().on_gpu = there
    return result


class PretendGpu(TorchFunctionMode):
    uses = 0

    def __torch_function__(self, function, _types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ("_parse_to", "device", "untyped_storage"):
            return function(*args, **kwargs)
        tensors = _tensors((args, kwargs))
        there = any(map(is_there, tensors))
        if there and name in ("numpy", "__array__"):
            raise TypeError("NumPy cannot read a tensor on the GPU")
        if name in ("to", "cpu", "as_tensor", "tensor") or kwargs.get("device"):
            return self._moved(function, args, kwargs)
        indexed = name in ("__getitem__", "__setitem__") and is_there(args[0])
        checked = _tensors(args[::2]) if indexed else tensors  # indices may stay on the CPU
        if there and name not in _MAY_MIX and any(t.ndim and not is_there(t) for t in checked):
            raise RuntimeError(f"{name} was given tensors on two devices")
        self.uses += there
        result = function(*args, **kwargs)
        return _place(result, True) if there and name not in _MAY_MIX else result

    def _attribute(self, function, tensor):
        value, there = function(tensor), is_there(tensor)
        answers = {"device": CUDA, "is_cuda": True, "is_cpu": False}
        return _place(answers.get(function.__self__.__name__, value), True) if there else value

    def _moved(self, function, args, kwargs):
        name, given = function.__name__, [*args[1:], kwargs.get("device")]
        if name == "to" and args[1:] and isinstance(args[1], torch.Tensor):
            there = is_there(args[1])
        elif name == "cpu" or any(isinstance(value, torch.device | str) for value in given):
            there = any(map(_is_cuda, given))
        else:
            there = isinstance(args[0], torch.Tensor) and is_there(args[0])
        args, kwargs = tree_map(lambda x: "cpu" if _is_cuda(x) else x, (args, kwargs))
        result = function(*args, **kwargs)
        return result if is_there(result) == there else _place(result.clone(), there)


def install(monkeypatch, free_bytes=2**30):
    answers = {
        "is_available": True,
        "device_count": 1,
        "mem_get_info": (free_bytes, free_bytes),
        "memory_reserved": 0,
        "memory_allocated": 0,
        "is_bf16_supported": False,
        "is_current_stream_capturing": False,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    return PretendGpu()
