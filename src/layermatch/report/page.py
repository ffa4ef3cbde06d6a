"""The report as one HTML page that needs no other file."""

import base64
import json
from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from layermatch.report.section import Section


def render_page(
    *,
    title: str,
    description: str,
    sections: list[Section],
    methods: list[str],
    notes: list[str],
    settings: dict[str, Any],
    simulated: bool,
) -> str:
    """Neighbouring sections with one title become one chapter."""
    environment = Environment(
        loader=PackageLoader("layermatch.report"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    chapters = [(name, list(parts)) for name, parts in groupby(sections, lambda s: s.title)]
    return environment.get_template("report.html").render(
        title=title,
        description=description,
        chapters=chapters,
        methods=methods,
        notes=notes,
        settings=json.dumps(settings, indent=2, ensure_ascii=False),
        simulated=simulated,
    )
