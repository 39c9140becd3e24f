"""Names every recording that cannot be used in one error, so that one round of repairs will do."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from harness.basics.terminal import progress_bar
from harness.corpora.clips import Clip, Segment, files_of
from harness.corpora.decode import check_whole
from harness.errors import InputChangedError, InputError


@contextmanager
def all_faults_named(clips: Sequence[Clip]) -> Iterator[None]:
    """If the work inside meets bad input, try all the clips and report whatever fails."""
    try:
        yield
    except InputChangedError:
        raise
    except InputError as first:
        known = first.remedies if isinstance(first, _FaultsError) else {first.cause: first.remedy}
        remedies = dict(sorted((known | _faults(clips)).items()))
        heading = [f"The recordings have {len(remedies):,} faults:"] if len(remedies) > 1 else []
        remedy = "\n".join(dict.fromkeys(remedies.values()))
        error = _FaultsError("\n  ".join([*heading, *remedies]), remedy)
        error.remedies = remedies
        raise error from None


class _FaultsError(InputError):
    # By cause.
    remedies: dict[str, str]


def _faults(clips: Sequence[Clip]) -> dict[str, str]:
    remedies: dict[str, str] = {}

    def passes(check: Callable[[], object]) -> bool:
        try:
            check()
        except InputError as error:
            remedies[error.cause] = error.remedy
            return False
        return True

    suspects: set[Path] = set()
    with progress_bar("Looking for other faults") as update:
        for done, clip in enumerate(clips):
            update(done, len(clips))
            files = files_of(clip)
            if isinstance(clip, Segment):
                passes(clip.size)
                suspects.update(files)
            elif not (passes(clip.size) and passes(clip.render)) and len(files) > 1:
                suspects.update(files)
        for path in suspects:
            passes(partial(check_whole, path))
    return remedies
