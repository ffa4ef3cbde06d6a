"""Architectures, their preprocessing and weights, and recording from any torch module."""

from layermatch.networks.recording import record, record_batches
from layermatch.networks.weights import load_network

__all__ = ["load_network", "record", "record_batches"]
