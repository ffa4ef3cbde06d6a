"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Folder = Annotated[Path, Option("--output", "-o", help="Where to write.")]
Weights = Annotated[Path | None, Option(help="A weights file. The default is the included agent.")]
Seed = Annotated[int, Option(min=0)]
DeviceName = Annotated[str, Option(help="auto, cpu or cuda.")]
CheckpointSeconds = Annotated[float, Option(min=0, help="Seconds between checkpoints.")]
Workers = Annotated[int | None, Option(min=1, help="Processes. The default is one for each core.")]
Steps = Annotated[int | None, Option(min=1, help="Overrules the recipe's steps.")]
