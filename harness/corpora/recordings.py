"""Lists a folder of recordings as people keep them."""

from pathlib import Path

from harness.corpora.folders import files_under
from harness.errors import InputError

_EXTENSIONS = (
    "wav wave w64 rf64 bwf flac sph nist wv1 wv2 shn aif aiff aifc au snd caf voc ape wv tta tak "
    "mp3 mp2 mpga ogg oga opus spx m4a m4b aac wma amr awb 3ga gsm ac3 eac3 dts mpc ra weba mka "
    "mp4 m4v mov 3gp 3gpp webm mkv avi flv wmv mpg mpeg "
    # These have no header. Passing them over would give figures for other audio than was meant.
    "pcm raw"
)
RECORDING_SUFFIXES = frozenset(f".{extension}" for extension in _EXTENSIONS.split())


def recordings_under(folder: Path) -> list[Path]:
    """The audio files, known by their extensions. Hidden and other files are passed over."""
    # A broken link stays, to be named later; a pipe or a device is no recording.
    if recordings := [
        path
        for path in files_under(folder)
        if path.suffix.lower() in RECORDING_SUFFIXES and (path.is_file() or not path.exists())
    ]:
        return recordings
    raise InputError(
        f"There are no recordings in {folder}.",
        "Give a folder with WAV, FLAC, MP3, M4A, Ogg or other audio files.",
    )
