"""Atari games on the Arcade Learning Environment."""

from layermatch.worlds.atari.agents import load_agent
from layermatch.worlds.atari.collecting import collect
from layermatch.worlds.atari.games import GAMES
from layermatch.worlds.atari.recipes import RECIPES
from layermatch.worlds.atari.training import evaluate, train

__all__ = ["GAMES", "RECIPES", "collect", "evaluate", "load_agent", "train"]
