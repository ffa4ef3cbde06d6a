"""Matching the files that a study names to its runs."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from layermatch.data.errors import InputError, Problems
from layermatch.io import bids, entities
from layermatch.io.entities import RunFile
from layermatch.study.schema import Study

_ENTITY = rf"(?:{'|'.join(entities.RUN_KEYS)})-[a-zA-Z0-9]+"


class Finder:
    """The runs are the scans, or without BOLD the recordings. Other files come in their order."""

    def __init__(self, study: Study, root: Path, problems: Problems) -> None:
        self.bold, self.root, self.problems = study.bold, root, problems
        self.notes: list[str] = []
        for text in study.exclude:
            if not re.fullmatch(rf"{_ENTITY}(_{_ENTITY})*", text):
                raise InputError(f"`exclude` has {text!r}. Write each one as in 'sub-02_run-1'.")
        self._excluded = {text: entities.parse_entities(text) for text in study.exclude}
        self._used: set[str] = set()
        found = self._find_runs(study)
        self.runs = self._kept(found)
        if not self.runs:
            raise InputError("`exclude` leaves no run.")
        if left_out := [run.label for run in found if run not in self.runs]:
            self.notes.append(f"Excluded: {', '.join(left_out)}.")

    def sources(
        self, patterns: Sequence[str] | None, what: str, *, shared: bool
    ) -> list[Path | None]:
        """Files that must each have a run. One that serves several runs is noted."""
        files, paths = self._paired(patterns, what, shared)
        for file in files:
            with self.problems.noting():
                if self._is_selected(file) and not any(
                    entities.agree(file.entities, r.entities) for r in self.runs
                ):
                    raise InputError(
                        f"{file.path} has no {'BOLD run' if self.bold else 'recording'} "
                        f"({file.label}). Add it, or leave the run out with `exclude`."
                    )
        uses = Counter(path for path in paths if path)
        self.notes += [f"{path.name} is used for {n} runs." for path, n in uses.items() if n > 1]
        return paths

    def confounds(self) -> list[Path | None]:
        if self.bold and self.bold.fmriprep and not self.bold.confounds:
            return [self.problems.attempt(bids.fmriprep_confounds, run.path) for run in self.runs]
        return self._paired(self.bold.confounds if self.bold else None, "confounds", False)[1]

    def masks(self) -> list[list[Path]]:
        """For each run its mask, or one for each hemisphere, or none."""
        if self.bold and self.bold.fmriprep and not self.bold.mask:
            own = [self.problems.attempt(bids.fmriprep_mask, run.path) for run in self.runs]
            return [[path] if path else [] for path in own]
        files, own = self._paired(self.bold.mask if self.bold else None, "mask", True)
        others = {file.path: file.others for file in files}
        return [[path, *others[path]] if path else [] for path in own]

    def check_exclusions(self) -> None:
        if idle := [text for text in self._excluded if text not in self._used]:
            raise InputError(
                f"`exclude` has {idle[0]!r}, which names no run. "
                f"Write entities as in {self.runs[0].label!r}."
            )

    def _find_runs(self, study: Study) -> list[RunFile]:
        if (bold := study.bold) and bold.fmriprep:
            folder = self.root / Path(bold.fmriprep).expanduser()
            return bids.find_fmriprep(folder, bold.participants, bold.tasks, bold.space)
        patterns = bold.files if bold else study.recordings and study.recordings.patterns
        return entities.find_files(patterns or [], self.root)

    def _paired(
        self, patterns: Sequence[str] | None, what: str, shared: bool
    ) -> tuple[list[RunFile], list[Path | None]]:
        """The files that match, and each run's own, which is None where that is a problem."""
        found = patterns and self.problems.attempt(entities.find_files, patterns, self.root)
        if not found:
            return [], [None] * len(self.runs)
        files = self._kept(found)
        own = [self.problems.attempt(entities.pair, [run], files, what) for run in self.runs]
        if all(own):
            self.problems.attempt(entities.pair, self.runs, files, what, shared=shared)
        return files, [match[0].path if match else None for match in own]

    def _kept(self, files: list[RunFile]) -> list[RunFile]:
        kept = []
        for file in files:
            hits = {
                text for text, e in self._excluded.items() if entities.includes(file.entities, e)
            }
            self._used |= hits
            kept += [] if hits else [file]
        return kept

    def _is_selected(self, file: RunFile) -> bool:
        """False for the file of a participant or task that the study does not cover."""
        narrowed = {"sub": self.bold.participants, "task": self.bold.tasks} if self.bold else {}
        own = {key: value for key, value in file.entities.items() if narrowed.get(key)}
        return any(entities.agree(own, run.entities) for run in self.runs)
