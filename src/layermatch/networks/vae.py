"""Cross et al.'s variational autoencoder, whose encoder has the DQN's convolutions."""

from torch import Tensor, nn

from layermatch.networks.frames import FrameStack
from layermatch.networks.network import Network


class VAE(Network):
    """Grey screens (batch x 1 x 84 x 84, 0 to 255) to the means of their latent distribution."""

    architecture = "vae"
    feature_layers = ("mean",)

    def __init__(self, latents: int = 400) -> None:
        super().__init__(latents=latents)
        self.preprocessing = FrameStack(history=1)
        self.encoder = nn.Sequential(
            *(nn.Conv2d(1, 32, 8, stride=4), nn.ReLU(True)),
            *(nn.Conv2d(32, 64, 4, stride=2), nn.ReLU(True)),
            *(nn.Conv2d(64, 64, 3), nn.ReLU(True), nn.Flatten()),
        )
        self.mean, self.log_variance = nn.Linear(3136, latents), nn.Linear(3136, latents)
        # Sizes go 21, 21, 42, 84, 84. An even kernel at stride 1 leaves one row and column to crop.
        self.decoder = nn.Sequential(
            *(nn.Linear(latents, 32 * 21 * 21), nn.ReLU(True), nn.Unflatten(1, (32, 21, 21))),
            *(nn.ConvTranspose2d(32, 64, 4, 1, 1), nn.ZeroPad2d((0, -1, 0, -1)), nn.ReLU(True)),
            *(nn.ConvTranspose2d(64, 64, 4, 2, 1), nn.ReLU(True)),
            *(nn.ConvTranspose2d(64, 32, 8, 2, 3), nn.ReLU(True)),
            *(nn.ConvTranspose2d(32, 1, 8, 1, 3), nn.ZeroPad2d((0, -1, 0, -1))),
        )

    def forward(self, screens: Tensor) -> Tensor:
        means: Tensor = self.mean(self.encoder(screens / 255))
        return means

    def encode(self, screens: Tensor) -> tuple[Tensor, Tensor]:
        """Means and log variances."""
        hidden = self.encoder(screens / 255)
        return self.mean(hidden), self.log_variance(hidden)

    def decode(self, latents: Tensor) -> Tensor:
        """Logits of each pixel's brightness."""
        logits: Tensor = self.decoder(latents)
        return logits
