"""Atari games on the Arcade Learning Environment."""

from layermatch.worlds.atari.agents import load_agent
from layermatch.worlds.atari.autoencoding import train_vae
from layermatch.worlds.atari.collecting import collect
from layermatch.worlds.atari.games import GAMES
from layermatch.worlds.atari.recipes import RECIPES, VAE_RECIPES
from layermatch.worlds.atari.signals import annotate, freeze_scoreboard
from layermatch.worlds.atari.training import evaluate, train

__all__ = [
    "GAMES",
    "RECIPES",
    "VAE_RECIPES",
    "annotate",
    "collect",
    "evaluate",
    "freeze_scoreboard",
    "load_agent",
    "train",
    "train_vae",
]
