from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.distributions import Normal, kl_divergence

from layermatch.networks.vae import VAE
from layermatch.networks.weights import seeded
from layermatch.training.fitting import Fitter, Schedule
from layermatch.training.loop import run_training
from layermatch.training.objectives import negative_elbo, pairing_error

SCHEDULE = Schedule(epochs=3, batch_size=16, learning_rate=0.03, mixed_precision=False)
# Two kinds of image, one bright on the left and one on the right.
IMAGES = {"images": 255 * torch.eye(2, dtype=torch.uint8).repeat_interleave(10, 1).repeat(35, 1)}


class SmallVae(nn.Module):
    def __init__(self):
        super().__init__()
        self.down, self.decode = nn.Linear(20, 4), nn.Linear(2, 20)

    def encode(self, images):
        return self.down(images / 255).chunk(2, dim=1)


def fitter(schedule=SCHEDULE):
    with seeded(0):
        return Fitter(SmallVae(), negative_elbo, schedule, 0, torch.device("cpu"))


def test_the_loss_is_the_negative_evidence_lower_bound():
    network = fitter().network
    nn.init.zeros_(network.decode.weight)
    mean, log_variance = network.encode(IMAGES["images"])
    divergence = kl_divergence(Normal(mean, (log_variance / 2).exp()), Normal(0, 1)).sum(1)
    likelihood = torch.distributions.Bernoulli(logits=network.decode.bias).log_prob(
        IMAGES["images"] / 255
    )
    expected = (divergence - likelihood.sum(1)).mean()
    torch.testing.assert_close(negative_elbo(network, IMAGES, torch.Generator()), expected)


def test_it_learns_that_there_are_two_images():
    progress = list(fitter(replace(SCHEDULE, epochs=40)).run(IMAGES, IMAGES))
    held_out = [step.held_out_loss for step in progress if step.held_out_loss is not None]
    assert (len(progress), len(held_out)) == (200, 40)
    assert 0.69 < held_out[-1] < 3  # one bit at best, and 13.9 nats for ignoring the latents


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    whole, first, second, path = fitter(), fitter(), fitter(), tmp_path / "checkpoint.pt"
    expected = list(whole.run(IMAGES, IMAGES))
    for progress in run_training(first, first.run(IMAGES, IMAGES), {}, path, tmp_path / "w", 0):
        if progress.step == 7:
            break
    rest = run_training(second, second.run(IMAGES, IMAGES), {}, path, tmp_path / "w", 60)
    assert list(rest) == expected[7:]


def test_the_papers_vae_gives_back_a_screen():
    network = VAE()
    mean, log_variance = network.encode(torch.zeros(2, 1, 84, 84, dtype=torch.uint8))
    assert mean.shape == log_variance.shape == (2, 400)
    assert network.decode(mean).shape == (2, 1, 84, 84)
    assert network(torch.zeros(2, 1, 84, 84)).detach() == pytest.approx(mean.detach())


def test_the_penalty_is_on_weights_alone_and_the_rate_drops():
    schedule = replace(SCHEDULE, epochs=2, l2=0.5, drops=(0.5, 0.8))
    ours, theirs = fitter(schedule), fitter().network
    ours.objective = lambda network, *_: sum((p - 1).square().sum() for p in network.parameters())
    list(ours.run(IMAGES, IMAGES))
    optimizer = torch.optim.Adam(theirs.parameters(), 0.03)
    drops = torch.optim.lr_scheduler.MultiStepLR(optimizer, [5, 8], 0.3)
    for _ in range(10):
        penalty = theirs.down.weight.square().sum() + theirs.decode.weight.square().sum()
        optimizer.zero_grad()
        (ours.objective(theirs) + 0.5 * penalty).backward()
        optimizer.step()
        drops.step()
    torch.testing.assert_close(ours.network.state_dict(), theirs.state_dict())


def test_pairing_weighs_both_classes_alike():
    class Constant(nn.Identity):
        def match(self, features, candidates):
            return 1 + 2 * features @ candidates.T

    batch = {"images": torch.eye(5), "following": torch.eye(5)}
    expected = (torch.tensor(3.0).sigmoid().log() + torch.tensor(-1.0).sigmoid().log()) / -2
    torch.testing.assert_close(pairing_error(Constant(), batch, None), expected)
