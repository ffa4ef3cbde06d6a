"""What every architecture of ours says about itself."""

from typing import Any, ClassVar

from torch import nn

from layermatch.networks.frames import FrameStack, Picture


class Network(nn.Module):
    """A torch module that knows how to be rebuilt and how to be shown a recording."""

    architecture: ClassVar[str]
    feature_layers: ClassVar[tuple[str, ...]]
    """The layers that a study analyses unless it names others."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        self.arguments = arguments
        self.preprocessing: FrameStack | Picture = FrameStack()
        self.provenance: dict[str, Any] = {}
        """How it was trained: the game, the seed and the recipe."""
