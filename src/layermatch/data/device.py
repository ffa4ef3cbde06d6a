"""Where tensors live."""

import torch

from layermatch.data.errors import InputError

Device = str | torch.device | None


def choose_device(device: Device = None) -> torch.device:
    """The named device, or CUDA where there is one and the CPU otherwise."""
    if device is None or device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        chosen = torch.device(device)
    except RuntimeError as error:
        raise InputError(f"Unknown device {device!r}. Use 'auto', 'cpu' or 'cuda'.") from error
    if chosen.type == "cuda" and not torch.cuda.is_available():
        raise InputError(f"Device {device!r} was asked for, but torch sees no CUDA GPU. Use 'cpu'.")
    return chosen
