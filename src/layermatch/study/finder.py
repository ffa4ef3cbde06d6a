"""Matching the files that a study names to its runs."""

from collections.abc import Sequence
from pathlib import Path

from layermatch.data.errors import InputError
from layermatch.io import bids, entities
from layermatch.io.entities import RunFile
from layermatch.study.schema import BoldSettings, Study


class Finder:
    """Gives one path for each scan, in the scans' order."""

    def __init__(self, study: Study, root: Path) -> None:
        self.bold, self.root = study.bold, root
        self.excluded = {text: entities.parse_entities(text) for text in study.exclude}
        self._used: set[str] = set()
        self._scans = self._kept(_find_scans(study.bold, root))

    def scans(self) -> list[RunFile]:
        if not self._scans:
            raise InputError("`exclude` leaves no run.")
        return self._scans

    def paired(
        self, patterns: Sequence[str] | None, what: str, *, shared: bool = False, complete: bool
    ) -> list[Path | None]:
        if not patterns:
            return [None] * len(self._scans)
        files = self._kept(entities.find_files(patterns, self.root))
        paired = entities.pair(self._scans, files, what, shared=shared)
        unused = [file for file in files if file not in paired and self._is_selected(file)]
        if complete and unused:
            raise InputError(
                f"{unused[0].path} has no BOLD run ({unused[0].label}). "
                "Add the scan, or leave the run out with `exclude`."
            )
        return [file.path for file in paired]

    def confounds(self) -> list[Path | None]:
        if self.bold.fmriprep and not self.bold.confounds:
            return [bids.fmriprep_confounds(scan.path) for scan in self._scans]
        return self.paired(self.bold.confounds, "confounds", complete=False)

    def masks(self) -> list[Path | None]:
        if self.bold.fmriprep and not self.bold.mask:
            return [bids.fmriprep_mask(scan.path) for scan in self._scans]
        return self.paired(self.bold.mask, "mask", shared=True, complete=False)

    def check_exclusions(self) -> None:
        if idle := [text for text in self.excluded if text not in self._used]:
            raise InputError(
                f"`exclude` has {idle[0]!r}, which names no run. "
                f"Write entities as in {self._scans[0].label!r}."
            )

    def _kept(self, files: list[RunFile]) -> list[RunFile]:
        kept = []
        for file in files:
            hits = {
                t for t, e in self.excluded.items() if e and entities.includes(file.entities, e)
            }
            self._used |= hits
            kept += [] if hits else [file]
        return kept

    def _is_selected(self, file: RunFile) -> bool:
        """False for the file of a participant or task that the study does not cover."""
        narrowed = {"sub": self.bold.participants, "task": self.bold.tasks}
        own = {key: value for key, value in file.entities.items() if narrowed.get(key)}
        return any(entities.agree(own, scan.entities) for scan in self._scans)


def _find_scans(bold: BoldSettings, root: Path) -> list[RunFile]:
    if bold.fmriprep:
        folder = root / Path(bold.fmriprep).expanduser()
        return bids.find_fmriprep(folder, bold.participants, bold.tasks, bold.space)
    return entities.find_files(bold.files or [], root)
