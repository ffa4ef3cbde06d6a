"""Which pixels drive a filter."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from layermatch.networks.taps import find_layer


def guided_backprop(model: nn.Module, inputs: Tensor, layer: str, filters: Tensor) -> Tensor:
    """For each input, the guided gradient of its filter's strongest unit. Shaped like `inputs`.

    Only positive gradients pass back through an `nn.ReLU` (Springenberg et al., 2015).
    """
    model, outputs = copy.deepcopy(model).eval(), []

    def guide(_module: nn.Module, _inputs: Any, output: Tensor) -> None:
        output.register_hook(lambda gradient: gradient.clamp(min=0))

    for module in model.modules():
        if isinstance(module, nn.ReLU):
            module.register_forward_hook(guide)
    find_layer(model, layer).register_forward_hook(lambda *call: outputs.append(call[2].clone()))
    pixels = inputs.detach().float().clone().requires_grad_()
    with torch.enable_grad():
        model(pixels)
        strongest = outputs[0][torch.arange(len(inputs)), filters].reshape(len(inputs), -1).max(1)
        return torch.autograd.grad(strongest.values.sum(), pixels)[0]
