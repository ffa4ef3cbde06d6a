"""Where tensors live."""

import re

import torch

from layermatch.data.errors import InputError

Device = str | torch.device | None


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


def precision(device: torch.device, mixed: bool) -> torch.autocast:
    """Autocast to bfloat16 if `mixed` and the hardware has it. Emulating it would be slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.autocast(device.type, torch.bfloat16, enabled=bool(mixed and native))
