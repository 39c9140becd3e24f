"""The corpora that --data can name, and where their free parts are published."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.corpora.folders import existing_folder
from harness.corpora.unpack import KIND, Archive, unpacked
from harness.errors import InputError, UnreachableError, suggest
from harness.fetch.download import Download, fetch
from harness.store.entries import Store

CORPUS_NAMES = ("librispeech", "librilight", "voxceleb1", "voicebank", "librimix", "noise")

_MB = 10**6


def _openslr(subset: str, sha256: str, megabytes: int) -> Archive:
    # The second is OpenSLR's mirror at ELDA.
    hosts = ("www.openslr.org", "openslr.elda.org")
    sources = tuple(f"https://{host}/resources/12/{subset}.tar.gz" for host in hosts)
    return Archive(Download(url=sources[0], sha256=sha256, sources=sources), megabytes * _MB)


def _datashare(folder: str, uuid: str, md5: str, megabytes: int) -> Archive:
    # The address from before DataShare moved to DSpace 7 is the one that names the file.
    url = f"https://datashare.ed.ac.uk/bitstream/handle/10283/2791/{folder}.zip"
    current = f"https://datashare.ed.ac.uk/server/api/core/bitstreams/{uuid}/content"
    return Archive(Download(url=url, md5=md5, sources=(current, url)), megabytes * _MB)


# By the name of the folder that each one holds.
ARCHIVES = {
    "test-clean": _openslr(
        "test-clean", "39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23", 400
    ),
    "dev-clean": _openslr(
        "dev-clean", "76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3", 400
    ),
    "train-clean-100": _openslr(
        "train-clean-100", "d4ddd1d5a6ab303066f14971d768ee43278a5f2a0aa43dc716b0e64ecbbbf6e2", 7000
    ),
    "librispeech_finetuning": Archive(
        Download(
            url="https://dl.fbaipublicfiles.com/librilight/data/librispeech_finetuning.tgz",
            sha256="5d1efdc777b548194d7e09ba89126e2188026df9fd57aa57eb14408d2b2342af",
        ),
        700 * _MB,
    ),
    **{
        folder: _datashare(folder, uuid, md5, megabytes)
        for folder, uuid, md5, megabytes in [
            (
                "clean_trainset_28spk_wav",
                "245452b6-6235-44b6-a6f9-e7eb19797769",
                "d2d5a45ec32f8fcbf201bde0447e20ba",
                3400,
            ),
            (
                "noisy_trainset_28spk_wav",
                "ecb5a102-bb00-46d3-8af5-40c79823b837",
                "1fca9e8bafb8cd069f6653c6d92f9e9c",
                3400,
            ),
            (
                "clean_testset_wav",
                "dec213d3-bf57-4777-9663-c24bdce92d5e",
                "34eb1c0ba7ef667e9b966866c542fc16",
                220,
            ),
            (
                "noisy_testset_wav",
                "13c1bfbf-14a6-41db-9b41-8f7310f01ad5",
                "fb1b86caa31e8ba5b506c0c64da9aab5",
                220,
            ),
        ]
    },
}

# By the LibriSpeech subset that each one mixes. The checksums are of that commit's files.
LIBRIMIX_RECIPES = {
    subset: Download(
        url="https://raw.githubusercontent.com/s3prl/LibriMix/d569d35/metadata/Libri2Mix/"
        f"libri2mix_{subset}.csv",
        sha256=sha256,
    )
    for subset, sha256 in [
        ("train-clean-100", "4de1fdee085ed3f0149c42159d7774be427c8a48eeb2e4d6a92fc632022647d5"),
        ("dev-clean", "43ad88e65ee8678be73a79920fba1dcf44fa87271ba95a57205707edc0b85f77"),
        ("test-clean", "e3d4dc64a03fbbb00ba807a821df2994dbc0c3a9c6fe6a176cfa14949bd8624e"),
    ]
}
LIBRIMIX_REMEDY = (
    "Pass --data librimix=DIR with generated Libri2Mix folders or a clone of "
    "https://github.com/s3prl/LibriMix."
)
# MiniSUPERB's own cut of VoxCeleb1's identification split, and the whole of that split.
VOXCELEB_AUTHORS_LIST = Download(
    url="https://raw.githubusercontent.com/Comet0322/MiniSUPERB/"
    "fde8f344f256534ec7aac36c8bea97b6534f23a0/minisuperb/downstream/voxceleb1/"
    "mini_veri_test_class.txt",
    sha256="8ad6253ebc68c1a16dd3a997a10b3358fba7e9a312a614456c40a3993e076891",
)
VOXCELEB_SPLIT = Download(url="https://www.robots.ox.ac.uk/~vgg/data/voxceleb/meta/iden_split.txt")

_FREE_PARTS = {
    "librispeech": ["test-clean", "dev-clean"],
    "librilight": ["librispeech_finetuning"],
    "voicebank": [part for part in ARCHIVES if part.endswith("_wav")],
    "librimix": list(LIBRIMIX_RECIPES),
}
_HOW_TO_GET = {
    "voxceleb1": "Request it at https://mm.kaist.ac.kr/datasets/voxceleb/, unpack "
    "vox1_dev_wav.zip and vox1_test_wav.zip into one folder, and pass --data voxceleb1=DIR.",
    "noise": "It is optional: pass --data noise=DIR with any three or more noise recordings.",
}


@dataclass(frozen=True)
class Sources:
    """Where corpora come from: the folder given with --data, and only otherwise the publisher."""

    store: Store
    data: Mapping[str, Path]

    def __post_init__(self) -> None:
        # A mistyped folder is an error even if this run would not have read it.
        for corpus in self.data:
            self.given(corpus)

    def given(self, corpus: str) -> Path | None:
        if corpus not in self.data:
            return None
        return existing_folder(self.data[corpus], f"--data {corpus}=")

    def root(self, corpus: str, part: str) -> Path:
        """A folder in or near which the part should lie."""
        if given := self.given(corpus):
            return given
        try:
            return unpacked(self.store, ARCHIVES[part])
        except UnreachableError as error:
            raise UnreachableError(
                error.cause,
                f"If you have {part}, pass --data {corpus}=DIR. "
                "Otherwise run `harness fetch` where there is a network.",
            ) from None

    def list_file(self, download: Download, remedy: str) -> Path:
        try:
            return fetch(self.store, download)
        except UnreachableError as error:
            raise UnreachableError(error.cause, remedy) from None


def not_downloadable(corpus: str) -> UnreachableError:
    return UnreachableError(f"The harness cannot download {corpus}.", _HOW_TO_GET[corpus])


def fetch_corpus(store: Store, name: str) -> Path:
    """Put a corpus into the store, where runs find it. Returns the folder of stored corpora."""
    if name not in CORPUS_NAMES:
        raise InputError(f"There is no corpus called '{name}'.", suggest(name, CORPUS_NAMES))
    if name not in _FREE_PARTS:
        raise not_downloadable(name)
    sources = Sources(store, {})
    for part in _FREE_PARTS[name]:
        if name == "librimix":
            sources.list_file(LIBRIMIX_RECIPES[part], LIBRIMIX_REMEDY)
        sources.root("librispeech" if name == "librimix" else name, part)
    return store.root / KIND
