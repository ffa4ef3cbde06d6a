"""A user's own torch module, built by a function of theirs."""

import importlib
import sys
from contextlib import chdir
from pathlib import Path
from typing import Any

from torch import nn

from layermatch.data.errors import InputError
from layermatch.data.seeds import seeded_globally
from layermatch.networks.frames import Normalised
from layermatch.networks.weights import identity, seeded


def build(
    name: str, folder: str, view: Normalised, seed: int, expected: str = "", _key: Any = None
) -> nn.Module:
    """Call `module:function`, which runs its code. `record` shows the result frames by `view`.

    `expected` is the identity that the network had before, and `_key` is there for the cache.
    """
    network = build_with_sources(name, folder, view, seed)[0]
    if expected and identity(network) != expected:
        raise InputError(
            f"{name} gives other weights each time it is called. Seed its random numbers, and do "
            "not change its files during a run."
        )
    return network


def build_with_sources(
    name: str, folder: str, view: Normalised, seed: int
) -> tuple[nn.Module, list[Path]]:
    """The network, and the files that define it.

    The function runs in `folder`, where its module is looked for first, and is read anew each time.
    """
    (module, function), before = name.split(":"), set(sys.modules)
    sys.path.insert(0, folder)
    importlib.invalidate_caches()
    # Python takes cached bytecode as current after an edit of the same length in the same second.
    caching, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        with seeded(seed), seeded_globally(seed), chdir(folder):
            network = getattr(importlib.import_module(module), function)()
    except Exception as error:
        raise InputError(f"{name} failed: {type(error).__name__}: {error}") from error
    finally:
        sys.dont_write_bytecode = caching
        sys.path.remove(folder)
        local = {n: sys.modules.pop(n) for n in set(sys.modules) - before if _is_in(folder, n)}
    if not isinstance(network, nn.Module):
        raise InputError(f"{name} must return a torch module, not a {type(network).__name__}.")
    if any(map(nn.parameter.is_lazy, network.parameters())):
        raise InputError(
            f"{name} has lazy layers without weights. Run it once before returning it."
        )
    vars(network)["layermatch_view"] = view
    used = {module, *local, *(type(part).__module__ for part in network.modules())}
    files = (getattr((sys.modules | local).get(n), "__file__", None) for n in sorted(used))
    return network, [Path(file) for file in files if file]


def _is_in(folder: str, module: str) -> bool:
    file = getattr(sys.modules[module], "__file__", None)
    top = Path(folder, module.partition(".")[0])
    return bool(file and (Path(file).with_suffix("") == top or Path(file).is_relative_to(top)))
