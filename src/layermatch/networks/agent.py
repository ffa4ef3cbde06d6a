"""Merel et al.'s agent: the ResNet and a proprioceptive MLP, a core LSTM and a policy LSTM."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.distributions import Normal

from layermatch.networks.resnet import FEATURES, ResNet, initialise, proprioceptive_mlp


class Decisions(NamedTuple):
    policy: Normal
    """Over time x batch x outputs."""
    values: Tensor
    state: Tensor


class Agent(ResNet):
    """Calling it runs the visual encoder alone. `unroll` runs all of it.

    Its first `controls` outputs steer, and the rest are residuals, which learn ten times slower.
    """

    architecture = "agent"

    def __init__(self, senses: int, outputs: int, controls: int = 2) -> None:
        super().__init__(senses=senses, outputs=outputs, controls=controls)
        self.body = proprioceptive_mlp(senses)
        self.core = nn.LSTMCell(2 * FEATURES, FEATURES)
        self.value = nn.Linear(FEATURES, 1)
        self.policy = nn.LSTMCell(3 * FEATURES + senses, FEATURES)
        self.mean = nn.Linear(FEATURES, outputs)
        self.log_std = nn.Parameter(torch.full((outputs,), -0.5))
        self.gains: Tensor
        gains = torch.where(torch.arange(outputs) < controls, 1, 0.1)
        self.register_buffer("gains", gains, persistent=False)
        initialise(self, "glorot")
        self.mean.weight.data *= 0.1

    def initial_state(self, batch: int) -> Tensor:
        """Batch x 4 x 128: both LSTMs' outputs and cells."""
        return self.log_std.new_zeros(batch, 4, FEATURES)

    def unroll(self, seen: dict[str, Tensor], first: Tensor, state: Tensor) -> Decisions:
        """`images` and `proprioception` are time x batch x ...; `first` marks episodes' starts."""
        images = seen["images"].flatten(0, 1).contiguous(memory_format=torch.channels_last)
        visual = self(images).float().unflatten(0, first.shape)
        with torch.autocast(first.device.type, enabled=False):
            # Velocities and contact forces have long tails.
            senses = seen["proprioception"].asinh()
            encoded, outputs = torch.cat([visual, self.body(senses)], -1), []
            for features, raw, starts in zip(encoded, senses, first, strict=True):
                parts = (state * ~starts[:, None, None]).unbind(1)
                core = self.core(features, parts[:2])
                inputs = torch.cat([core[0].detach(), features, raw], -1)
                state = torch.stack([*core, *self.policy(inputs, parts[2:])], 1)
                outputs.append(state)
            cores, _, policies, _ = torch.stack(outputs).unbind(2)
            policy = Normal(self.mean(policies) * self.gains, self.log_std.exp())
            return Decisions(policy, self.value(cores)[..., 0], state)
