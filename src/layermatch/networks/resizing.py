"""Many images at once to grey, to a square, and into stacks."""

from collections.abc import Sequence
from math import gcd

import cv2
import numpy as np
from numpy.typing import NDArray

Images = NDArray[np.uint8]


def stacked(planes: Sequence[Images]) -> Images:
    """Stacks x planes x height x width, laid out channels-last, which networks take fastest."""
    merged = cv2.merge([plane.reshape(len(plane), -1) for plane in planes])
    return np.moveaxis(np.asarray(merged, np.uint8).reshape(*planes[0].shape, -1), -1, 1)


def to_grey(frames: Images) -> Images:
    tall = cv2.cvtColor(frames.reshape(-1, *frames.shape[2:]), cv2.COLOR_RGB2GRAY)
    return np.asarray(tall, np.uint8).reshape(frames.shape[:3])


def resized(images: Images, size: int) -> Images:
    """Shrinking averages areas. OpenCV's area mode would enlarge in blocks, so that is linear."""
    count, height, width, *colours = images.shape
    if size > min(height, width) or 64 * height % size:
        way = cv2.INTER_AREA if size <= max(height, width) else cv2.INTER_LINEAR
        return np.array([cv2.resize(image, (size, size), interpolation=way) for image in images])
    # At a scale that is exact in binary, strips shrink alike wherever they lie. Most of a game's
    # screen stays as it is, so only the strips that differ from the last image's are shrunk.
    strips = images.reshape(count, gcd(height, size), -1)
    new = np.ones(strips.shape[:2], bool)
    new[1:] = (strips[1:] != strips[:-1]).any(2)
    tall = strips[new].reshape(-1, width, *colours)
    small = cv2.resize(tall, (size, len(tall) * size // height), interpolation=cv2.INTER_AREA)
    latest = np.maximum.accumulate((new.cumsum().reshape(new.shape) - 1) * new)
    shrunk = np.asarray(small, np.uint8).reshape(new.sum(), -1)[latest]
    return np.asarray(shrunk).reshape(count, size, size, *colours)
