import re
import tomllib
from pathlib import Path

from pydantic import BaseModel

from layermatch.study import schema

ROOT = Path(__file__).parents[1]


def blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", path.read_text(), re.DOTALL)


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(ROOT / "docs/python.md", "python"):
        exec(block, names)
    assert (names["test"].p_fdr[:100] <= 0.05).all()
    assert names["sampler"].result()["fc"].shape == (14, 2, 10)


def test_the_example_studies_are_valid():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    examples = [block for page in pages for block in blocks(page, "toml")]
    examples += [path.read_text() for path in ROOT.glob("studies/*.toml")]
    assert len(examples) > 4
    for example in examples:
        assert schema.Study.model_validate(tomllib.loads(example)).models


def test_every_key_is_documented():
    text = (ROOT / "docs/study-file.md").read_text()
    sections = [
        s for s in vars(schema).values() if isinstance(s, type) and issubclass(s, BaseModel)
    ]
    keys = {key for section in sections for key in section.model_fields}
    assert not {key for key in keys if not re.search(rf"`\[*{key}\b", text)}
