"""Where tensors live, and what is fastest there."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from layermatch.data.errors import InputError

Device = str | torch.device | None
_ONEDNN_FROM = 2**22 if torch.backends.mkldnn.is_available() else torch.inf
"""Multiplications in a product."""


def choose_device(device: Device = None) -> torch.device:
    """The named device, or CUDA where there is one and the CPU otherwise."""
    if device is None or device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    match = re.fullmatch(r"cpu|cuda(?::(\d+))?", str(device))
    if not match:
        raise InputError(f"Unknown device {device!r}. Use 'auto', 'cpu' or 'cuda'.")
    if match[0] != "cpu" and int(match[1] or 0) >= torch.cuda.device_count():
        raise InputError(f"Device {device!r} was asked for, but torch sees no such GPU. Use 'cpu'.")
    return torch.device(device)


def batch_values(device: torch.device) -> int:
    """How many numbers a working array should hold: a CPU's cache, or a part of a GPU's memory."""
    return 2**21 if device.type == "cpu" else min(2**27, free_bytes(device) // 256)


def free_bytes(device: torch.device) -> int:
    """On a GPU, with what torch holds but is not using."""
    spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + spare


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b` for two matrices, without a gradient. On AMD's CPUs oneDNN is twice as fast."""
    if a.is_cuda:
        with full_precision():
            return a @ b
    if a.dtype != torch.float32 or a.numel() * b.shape[1] < _ONEDNN_FROM:
        return a @ b
    weight = b.T if b.T.is_contiguous() else b.contiguous().T
    product: Tensor = torch.ops.mkldnn._linear_pointwise(a, weight, None, "none", [], "")
    return product


@contextmanager
def full_precision() -> Iterator[None]:
    """A GPU may otherwise round products to ten bits, and would then disagree with a CPU."""
    backends: Any = torch.backends
    kernels = [backends.cuda.matmul, backends.cudnn.conv]
    before = [kernel.fp32_precision for kernel in kernels]
    for kernel in kernels:
        kernel.fp32_precision = "ieee"
    try:
        yield
    finally:
        for kernel, setting in zip(kernels, before, strict=True):
            kernel.fp32_precision = setting


def precision(device: torch.device, mixed: bool) -> torch.autocast:
    """Autocast to bfloat16 if `mixed` and the hardware has it. Emulating it would be slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast(device.type, torch.bfloat16, enabled=bool(mixed and native))
