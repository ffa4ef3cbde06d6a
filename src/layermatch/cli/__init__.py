"""The command line. Each command imports what it needs when it runs, so that help is quick."""

import typer

from layermatch.cli import agents, studies

app = typer.Typer(
    help="Compare a network's layers with other networks, behaviour and the brain.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("demo")(studies.demo)
app.command("run")(studies.run)
app.command("import")(studies.import_)
app.command("train")(agents.train)
app.command("evaluate")(agents.evaluate)
app.command("collect")(agents.collect)


def main() -> None:
    app(prog_name="layermatch")
