"""The rodent's ResNet, and its mirror image."""

from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from layermatch.networks.frames import Picture
from layermatch.networks.network import Network

FEATURES = 128
_CHANNELS = (3, 16, 32, 32)
_SIDE = 8


class ResNet(Network):
    """Colour images (batch x 3 x 64 x 64, 0 to 255) to 128 features.

    `R1` to `R3` are the ReLU of each group's pooling, and `R4` that of the last layer. Pooling and
    flattening follow TensorFlow, so that weights trained there carry over.
    """

    architecture = "resnet"
    feature_layers = ("R1", "R2", "R3", "R4")

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.preprocessing = Picture()
        self.groups = nn.ModuleList(map(_Group, _CHANNELS, _CHANNELS[1:]))
        self.dense = nn.Linear(_CHANNELS[-1] * _SIDE**2, FEATURES)
        self.R1, self.R2, self.R3, self.R4 = nn.ReLU(), nn.ReLU(), nn.ReLU(), nn.ReLU()

    def forward(self, images: Tensor) -> Tensor:
        maps = images / 255
        for group, recorded in zip(self.groups, (self.R1, self.R2, self.R3), strict=True):
            maps = group(maps, recorded)
        features: Tensor = self.R4(self.dense(maps.relu().permute(0, 2, 3, 1).flatten(1)))
        return features


class MirroredResNet(nn.Module):
    """128 features to the logits of an image, through the ResNet's stages in reverse."""

    def __init__(self) -> None:
        super().__init__()
        self.dense = nn.Linear(FEATURES, _CHANNELS[-1] * _SIDE**2)
        stages = [
            (_Block(wide), _Block(wide), nn.Upsample(scale_factor=2), _convolution(wide, narrow))
            for wide, narrow in zip(_CHANNELS[:0:-1], _CHANNELS[-2::-1], strict=True)
        ]
        self.stages = nn.Sequential(*(layer for stage in stages for layer in stage))

    def forward(self, features: Tensor) -> Tensor:
        maps = self.dense(features).relu().unflatten(1, (_SIDE, _SIDE, -1)).permute(0, 3, 1, 2)
        logits: Tensor = self.stages(maps)
        return logits


def proprioceptive_mlp(senses: int) -> nn.Sequential:
    """Three layers of 128 units."""
    layers = [nn.Linear(width, FEATURES) for width in (senses, FEATURES, FEATURES)]
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU())))


def initialise(network: nn.Module, scheme: str) -> None:
    """Keras's `glorot` uniform, or its `truncated_normal` of 0.05. Biases start at zero."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            if scheme == "glorot":
                nn.init.xavier_uniform_(layer.weight)
            else:
                nn.init.trunc_normal_(layer.weight, std=0.05, a=-0.1, b=0.1)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


class _Block(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = _convolution(channels, channels), _convolution(channels, channels)

    def forward(self, maps: Tensor, relu: Any = functional.relu) -> Tensor:
        change: Tensor = self.second(self.first(relu(maps)).relu())
        return maps + change


class _Group(nn.Module):
    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        self.convolution = _convolution(inputs, channels)
        self.first, self.second = _Block(channels), _Block(channels)

    def forward(self, maps: Tensor, relu: nn.Module) -> Tensor:
        # On an even side, rounding up pads 0 before and 1 after, as TensorFlow does.
        pooled = functional.max_pool2d(self.convolution(maps), 3, 2, ceil_mode=True)
        output: Tensor = self.second(self.first(pooled, relu))
        return output


def _convolution(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)
