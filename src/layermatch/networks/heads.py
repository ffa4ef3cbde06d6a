"""The ResNet with what each objective puts on top of it. Calling one runs the ResNet alone."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from layermatch.networks.frames import Picture
from layermatch.networks.network import Network
from layermatch.networks.resnet import FEATURES, MirroredResNet, ResNet, proprioceptive_mlp

_SQUASHES: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda values: values,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}


class Predictor(ResNet):
    """One layer for each target. `outputs` gives its width, and linear, sigmoid or tanh."""

    architecture = "predictor"

    def __init__(self, outputs: dict[str, tuple[int, str]]) -> None:
        super().__init__(outputs=outputs)
        self.heads = nn.ModuleDict({k: nn.Linear(FEATURES, v[0]) for k, v in outputs.items()})
        self._squashes = {name: _SQUASHES[squash] for name, (_, squash) in outputs.items()}

    def predict(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        features = self(batch["images"])
        return {k: self._squashes[k](head(features).float()) for k, head in self.heads.items()}


class Autoencoder(ResNet):
    architecture = "autoencoder"

    def __init__(self, variational: bool = False) -> None:
        super().__init__(variational=variational)
        self.decoder = MirroredResNet()
        self.latents = nn.Linear(FEATURES, 2 * FEATURES) if variational else None

    def encode(self, images: Tensor) -> tuple[Tensor, ...]:
        """Means and log variances. Without `variational`, only the features."""
        return self.latents(self(images)).chunk(2, 1) if self.latents else (self(images),)

    def decode(self, latents: Tensor) -> Tensor:
        """Logits of each pixel's colours."""
        logits: Tensor = self.decoder(latents)
        return logits

    def reconstruct(self, images: Tensor) -> Tensor:
        """From 0 to 1, without sampling."""
        return self.decode(self.encode(images)[0]).sigmoid()


class Contrastive(ResNet):
    """Predicts the next frame's features, and scores a frame by its product with the prediction."""

    architecture = "contrastive"

    def __init__(self) -> None:
        super().__init__()
        self.next = nn.Linear(FEATURES, FEATURES)
        self.odds = nn.Linear(FEATURES, 1)

    def match(self, features: Tensor, candidates: Tensor) -> Tensor:
        """Images x candidates: the log odds that the candidate is the image's next frame."""
        odds: Tensor = self.next(features) @ candidates.T / FEATURES**0.5 + self.odds(features)
        return odds


class Cloner(Network):
    """Predicts actions from vision, from `senses` values of proprioception, or from both."""

    architecture = "cloner"
    feature_layers = tuple(f"vision.{layer}" for layer in ResNet.feature_layers)

    def __init__(self, actions: int, vision: bool, senses: int) -> None:
        super().__init__(actions=actions, vision=vision, senses=senses)
        self.preprocessing = Picture()
        self.vision = ResNet() if vision else None
        self.body = proprioceptive_mlp(senses) if senses else None
        joint = [nn.Linear(2 * FEATURES, FEATURES), nn.ReLU()] if vision and senses else []
        self.head = nn.Sequential(*joint, nn.Linear(FEATURES, actions))

    def forward(self, images: Tensor) -> Tensor:
        return self.vision(images) if self.vision else images

    def predict(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        parts = [self.vision(batch["images"])] if self.vision else []
        parts += [self.body(batch["proprioception"].asinh())] if self.body else []
        return {"action": self.head(torch.cat(parts, 1))}
