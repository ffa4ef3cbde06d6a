"""The control that computes nothing."""

from torch import Tensor, nn

from layermatch.networks.network import Network


class Pixels(Network):
    """Its one layer is the frame stack that a DQN sees, from 0 to 1."""

    architecture = "pixels"
    feature_layers = ("pixels",)

    def __init__(self) -> None:
        super().__init__()
        self.pixels = nn.Identity()

    def forward(self, stacks: Tensor) -> Tensor:
        scaled: Tensor = self.pixels(stacks / 255)
        return scaled
