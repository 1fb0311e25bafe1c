"""What went wrong with the files, put briefly however many there are."""

from flakebook import formatting
from flakebook.history import Problems
from flakebook.ingest.parsing.masking import mask
from flakebook.ingest.parsing.report import UNKNOWN_FORMAT

_LISTED = 5


def all_skipped(sources: list[str], cause: str) -> tuple[str, str]:
    """One line for files that were skipped for one cause."""
    more = f", like {len(sources) - 1:,} more" if sources[1:] else ""
    return sources[0], f"skipped: {cause}{more}"


def without_repeats(problems: Problems) -> Problems:
    """A remark that is true of file after file, such as that retries are hidden, is made once."""
    sources: dict[str, list[str]] = {}
    for source, problem in dict.fromkeys(problems):
        sources.setdefault(mask(problem), []).append(source)
    kept = []
    for problem, names in sources.items():
        if len(names) > _LISTED and not problem.startswith("skipped"):
            kept.append((names[0], f"{problem} (also in {len(names) - 1:,} other files)"))
        else:
            kept += [(name, problem) for name in names]
    return kept


def nothing_read(where: str, problems: Problems) -> str:
    if not problems:
        return f"{where}: no reports found"
    # The cause that helps is that of a file which looks like a report.
    source, cause = min(problems, key=lambda problem: problem[1] == UNKNOWN_FORMAT)
    more = f" (and {formatting.count(len(problems) - 1, 'other file')})" if len(problems) > 1 else ""
    prefix = where if where.endswith(source) else f"{where}: nothing could be read; {source}"
    return " ".join(f"{prefix}: {mask(cause)}{more}".splitlines())
