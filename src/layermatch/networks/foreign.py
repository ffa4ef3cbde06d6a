"""DQNs that Stable-Baselines3 and CleanRL saved. Only tensors are read, so no code is run."""

import io
import pickle
import struct
import zipfile
from pathlib import Path
from typing import Any

import torch

from layermatch.data.errors import InputError, reading
from layermatch.networks.dqn import DQN
from layermatch.networks.frames import WrappedStack

SUFFIXES = (".zip", ".cleanrl_model", ".pt", ".pth")
MAX_BYTES = 2**30
_OURS = ("conv1.0", "conv2.0", "conv3.0", "fc.0", "q")
_EXTRACTOR = "q_net.features_extractor"
_SB3 = (*(f"{_EXTRACTOR}.cnn.{n}" for n in (0, 2, 4)), f"{_EXTRACTOR}.linear.0", "q_net.q_net.0")
_CLEANRL = tuple(f"network.{n}" for n in (0, 2, 4, 7, 9))


def load_foreign(path: Path) -> DQN:
    sb3 = path.suffix.lower() == ".zip"
    library, names = ("Stable-Baselines3", _SB3) if sb3 else ("CleanRL", _CLEANRL)
    with reading(
        path, f"a DQN from {library}", RuntimeError, LookupError, struct.error, zipfile.BadZipFile
    ):
        saved = _tensors(path, sb3)
        pairs = {
            f"{ours}.{kind}": f"{theirs}.{kind}"
            for ours, theirs in zip(_OURS, names, strict=True)
            for kind in ("weight", "bias")
        }
        if absent := [name for name in pairs.values() if name not in saved]:
            raise ValueError(
                f"it has no {absent[0]}. Only the Atari DQN is read. Build any other network in a "
                "function of your own, and name it as `module:function`."
            )
        if "q_net.q_net.2.weight" in saved:
            raise ValueError("it has a `net_arch` of its own. Name it as `module:function`.")
        state = {ours: saved[theirs] for ours, theirs in pairs.items()}
        network = DQN(len(state["q.bias"]), bias=True, history=state["conv1.0.weight"].shape[1])
        network.load_state_dict(state)
    history = network.arguments["history"]
    network.preprocessing = WrappedStack(history=history, resize_first=not sb3, blank_start=sb3)
    return network.eval()


def _tensors(path: Path, zipped: bool) -> dict[str, Any]:
    source: Any = path
    if zipped:
        with zipfile.ZipFile(path) as archive:
            if archive.getinfo("policy.pth").file_size > MAX_BYTES:
                raise InputError(f"{path} holds a policy of over 1 GB, which is no Atari DQN.")
            source = io.BytesIO(archive.read("policy.pth"))
    try:
        saved = torch.load(source, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise ValueError("it holds more than tensors, and loading that could run code.") from None
    return saved if isinstance(saved, dict) else {}
