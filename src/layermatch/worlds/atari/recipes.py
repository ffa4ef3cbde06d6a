"""Training recipes for the Atari agents and autoencoders."""

from layermatch.training.fitting import Schedule
from layermatch.training.qlearning import Recipe

RECIPES = {
    "quick": Recipe(
        steps=1_000_000,
        n_envs=16,
        batch_size=64,
        steps_per_update=16,
        optimizer="adam",
        learning_rate=2.5e-4,
        final_learning_rate=2e-5,
        n_step=5,
        double_q=True,
        replay_steps=200_000,
        warmup_steps=20_000,
        target_steps=4_000,
        final_epsilon=0.01,
        epsilon_steps=100_000,
        longest_exploration=100,
        favour_contrast=True,
        mixed_precision=True,
    ),
    # The defaults of simple_dqn, which Cross et al. ran for 100 epochs of 250,000 steps.
    "paper": Recipe(
        steps=25_000_000,
        n_envs=1,
        batch_size=32,
        steps_per_update=4,
        optimizer="rmsprop",
        learning_rate=2.5e-4,
        final_learning_rate=2.5e-4,
        n_step=1,
        double_q=False,
        replay_steps=1_000_000,
        warmup_steps=50_000,
        target_steps=10_000,
        final_epsilon=0.1,
        epsilon_steps=1_000_000,
        longest_exploration=1,
        favour_contrast=False,
        mixed_precision=False,
    ),
}

VAE_RECIPES = {
    "quick": Schedule(epochs=5, batch_size=16, learning_rate=5e-4, mixed_precision=True),
    # The paper gives only the epochs.
    "paper": Schedule(epochs=1000, batch_size=32, learning_rate=1e-4, mixed_precision=False),
}
