"""Putting results in the output folder without touching anyone else's files."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from layermatch.data.errors import InputError, reading
from layermatch.io.atomic import atomic
from layermatch.io.locks import sweep
from layermatch.study.digests import content_digest

STATE, REPORT = ".layermatch", "report.html"


class Outputs:
    """A folder, and a record of the content of each file that layermatch put there."""

    def __init__(self, folder: Path, study: Path) -> None:
        self.folder, self._record = folder, folder / STATE / "outputs.json"
        self._study = os.path.relpath(study.resolve(), folder.resolve())
        self._written: dict[str, list[str]] = {}
        self._path = study

    def check(self, names: Iterable[str]) -> None:
        """Refuse if one of `names` is taken by a file that is not as layermatch left it."""
        for name in names:
            if os.path.lexists(self.folder / name) and not self._is_ours(name):
                raise InputError(
                    f"{self.folder / name} is in the way: layermatch did not write it, or it has "
                    "been edited. Move it, or set another `output` folder."
                )

    def check_all(self) -> None:
        """Read the record, and refuse another study's folder or any file in the way."""
        if self._record.exists():
            with reading(self._record, "a list of outputs", TypeError, KeyError):
                record = json.loads(self._record.read_text())
                self._written, owner = record["files"], self.folder.resolve() / record["study"]
            if owner.exists() and not owner.samefile(self._path):
                raise InputError(
                    f"{self.folder} holds the results of {owner.name}. "
                    f"Set another `output` in {self._path}."
                )
        self.check([REPORT, *self._written])

    def replace_all(self, files: dict[str, bytes], keep: Iterable[Path] = ()) -> None:
        """Write `files` in order, and remove earlier outputs that are not among them or `keep`."""
        self.check_all()
        self.check(files)
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        kept = {path.resolve() for path in keep}
        leftover = [name for name in self._written if name not in files and self._is_ours(name)]
        spared = {n: self._written[n] for n in leftover if (self.folder / n).resolve() in kept}
        # Old and new content both count as ours until the end, in case this is interrupted.
        self._note(self._written | {n: [*self._written.get(n, []), d] for n, d in digests.items()})
        changed = [name for name in files if not self._holds(name, digests[name])]
        if clashes := [name for name in changed if (self.folder / name).resolve() in kept]:
            raise InputError(f"{self.folder / clashes[0]} is an input too. Set another `output`.")
        # The report goes first and comes last, so files from two runs never stand beside one.
        if changed and REPORT in files:
            changed = [*(name for name in changed if name != REPORT), REPORT]
            (self.folder / REPORT).unlink(missing_ok=True)
        for name in set(leftover) - set(spared):
            (self.folder / name).unlink()
        for name in changed:
            sweep((self.folder / name).parent, Path(name).name)
            with atomic(self.folder / name) as scratch:
                scratch.write_bytes(files[name])
        self._note(spared | {name: [digest] for name, digest in digests.items()})

    def _holds(self, name: str, digest: str) -> bool:
        return (self.folder / name).exists() and content_digest(self.folder / name) == digest

    def _is_ours(self, name: str) -> bool:
        path = self.folder / name
        inside = not Path(name).is_absolute() and ".." not in Path(name).parts
        return inside and path.is_file() and content_digest(path) in self._written.get(name, [])

    def _note(self, written: dict[str, list[str]]) -> None:
        self._written = written
        with atomic(self._record) as scratch:
            scratch.write_text(json.dumps({"study": self._study, "files": written}, indent=1))
