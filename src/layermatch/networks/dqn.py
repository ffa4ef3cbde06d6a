"""The deep Q-network of Mnih et al. (2015), as Cross et al. used it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from layermatch.networks.network import Network


class DQN(Network):
    """Frame stacks (batch x 4 x 84 x 84, grey levels 0 to 255) to Q-values (batch x actions).

    Each hidden layer includes its ReLU. Like the paper's network, it has no biases by default.
    """

    architecture = "dqn"
    feature_layers = ("conv1", "conv2", "conv3", "fc")

    def __init__(self, n_actions: int, bias: bool = False, history: int = 4) -> None:
        super().__init__(n_actions=n_actions, bias=bias, history=history)
        self.conv1 = nn.Sequential(nn.Conv2d(history, 32, 8, stride=4, bias=bias), nn.ReLU(True))
        self.conv2 = nn.Sequential(nn.Conv2d(32, 64, 4, stride=2, bias=bias), nn.ReLU(True))
        self.conv3 = nn.Sequential(nn.Conv2d(64, 64, 3, bias=bias), nn.ReLU(True))
        self.fc = nn.Sequential(nn.Linear(64 * 7 * 7, 512, bias=bias), nn.ReLU(True))
        self.q = nn.Linear(512, n_actions, bias=bias)
        for name in self.feature_layers:
            nn.init.kaiming_uniform_(self.get_parameter(f"{name}.0.weight"), nonlinearity="relu")
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, stacks: Tensor) -> Tensor:
        kind, dtype = stacks.device.type, self.q.weight.dtype
        pixel_dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else dtype
        pixels = stacks.to(pixel_dtype, memory_format=torch.channels_last, copy=True).div_(255)
        hidden = self.fc(self.conv3(self.conv2(self.conv1(pixels))).flatten(1))
        # Actions differ in value by less than bfloat16 resolves, so the head keeps full precision.
        with torch.autocast(kind, enabled=False):
            values: Tensor = self.q(hidden.to(dtype))
        return values


class _Contrast(nn.Module):
    """Scales a filter's pattern up and its mean down."""

    def forward(self, weight: Tensor) -> Tensor:
        return 4 * (weight - 0.97 * weight.mean((1, 2, 3), keepdim=True))


@contextmanager
def favouring_contrast(network: DQN) -> Iterator[None]:
    """Reparametrise `conv1` for training, and fold the result back into plain weights afterwards.

    A plain background dominates the gradient of a filter's mean, which drives most of Pong's
    filters below zero for good. This changes the steps that the optimiser takes, not the network.
    """
    parametrize.register_parametrization(network.conv1[0], "weight", _Contrast())
    try:
        yield
    finally:
        parametrize.remove_parametrizations(network.conv1[0], "weight")
