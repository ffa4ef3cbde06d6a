"""The command line. Each command imports what it needs when it runs, so that help is quick."""

import gc
from typing import Any

import typer
from typer.core import TyperGroup

from layermatch.cli import atari, rodent, scanner, studies

_GAME = "GAME"


class _WithGames(TyperGroup):
    """A first word that is not one of the commands names a game."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in self.commands:
            return super().resolve_command(ctx, args)
        return "", self.commands[_GAME], args


def _group(name: str, summary: str, commands: dict[str, Any]) -> None:
    group = typer.Typer(cls=_WithGames, help=summary, no_args_is_help=True, rich_markup_mode=None)
    for word, command in commands.items():
        group.command(word)(command)
    app.add_typer(group, name=name)


app = typer.Typer(
    help="Compare a network's layers with other networks, behaviour and the brain.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("demo")(studies.demo)
app.command("init")(studies.init)
app.command("layers")(studies.layers)
app.command("check")(studies.check)
app.command("run")(studies.run)
app.command("import")(studies.import_)
app.command("play")(scanner.play)
_group(
    "train",
    "Train a network. The same command resumes a run that was interrupted.",
    {
        _GAME: atari.train,
        "vae": atari.train_vae,
        "rodent": rodent.train_agent,
        "resnets": rodent.train_resnets,
        "gait": rodent.train_gait,
    },
)
_group("evaluate", "Score an agent.", {_GAME: atari.evaluate, "rodent": rodent.evaluate})
_group("collect", "Record an agent.", {_GAME: atari.collect, "rodent": rodent.collect})


def main() -> None:
    # Importing torch and SciPy makes millions of objects, which are not worth searching for cycles.
    gc.set_threshold(100_000)
    try:
        app(prog_name="layermatch")
    finally:
        gc.freeze()
