"""The runs of one search, kept under the git directory so that it can be resumed."""

import hashlib
import json
import os
from collections.abc import Sequence

from flakebook.errors import InputError
from flakebook.rerun.git import Repository

_VERSION = 1
_RESULTS = {"passed": True, "failed": False, "skipped": None}
WORDS = {result: word for word, result in _RESULTS.items()}


class Record:
    """`runs` is every (commit's index, result) so far. The command may hold a secret, so only its hash is kept."""

    def __init__(
        self, repository: Repository, commits: list[str], command: Sequence[str], *, restart: bool = False
    ) -> None:
        key = json.dumps([commits, repository.subfolder.as_posix(), list(command)]).encode()
        self.path = repository.git_dir / "flakebook" / f"bisect-{hashlib.sha256(key).hexdigest()[:16]}.json"
        self.commits = commits
        if restart:
            self.path.unlink(missing_ok=True)
        self.runs = self._read() if self.path.exists() else []

    def add(self, index: int, passed: bool | None) -> None:
        self.runs.append((index, passed))
        self._save()

    @property
    def confirmed(self) -> int:
        """The runs up to the last pass. Those after it may be an outage's."""
        return max((place for place, (_, passed) in enumerate(self.runs, 1) if passed), default=0)

    def drop_unconfirmed(self) -> None:
        del self.runs[self.confirmed :]
        self._save()

    def _save(self) -> None:
        runs = [[self.commits[index], WORDS[passed]] for index, passed in self.runs]
        self.path.parent.mkdir(exist_ok=True)
        # Renamed into place, so that a kill leaves the old record or the new one, never half of either.
        draft = self.path.with_suffix(f".{os.getpid()}.tmp")
        draft.write_text(json.dumps({"version": _VERSION, "runs": runs}), encoding="utf-8")
        draft.replace(self.path)

    def tally(self, indices: range) -> tuple[int, int]:
        """(failures, runs) on these commits, without skips."""
        results = [passed for index, passed in self.runs if index in indices and passed is not None]
        return results.count(False), len(results)

    def _read(self) -> list[tuple[int, bool | None]]:
        indices = {commit: index for index, commit in enumerate(self.commits)}
        try:
            stored = json.loads(self.path.read_bytes())
            if stored["version"] == _VERSION:
                return [(indices[commit], _RESULTS[word]) for commit, word in stored["runs"]]
            cause = "written by another version of flakebook"
        except (ValueError, KeyError, TypeError):
            cause = "damaged"
        raise InputError(f"{self.path}: {cause}; --restart discards it")
