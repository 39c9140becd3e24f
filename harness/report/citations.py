"""The works that the methods paragraph cites."""

from harness.report.document import Citation
from harness.results.tasks import OWN_DATA


def _cite(kind: str, key: str, short: str, **fields: str) -> Citation:
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
    return Citation(key, short, f"@{kind}{{{key},\n{lines}}}")


MINISUPERB = _cite(
    "misc",
    "wang2023minisuperb",
    "Wang et al., 2023",
    author="Yu-Hsiang Wang and Huang-Yu Chen and Kai-Wei Chang and Winston Hsu and Hung-yi Lee",
    title="{MiniSUPERB}: Lightweight Benchmark for Self-supervised Speech Models",
    howpublished="arXiv:2305.19011",
    year="2023",
)
SUPERB = _cite(
    "inproceedings",
    "yang2021superb",
    "Yang et al., 2021",
    author="Shu-wen Yang and Po-Han Chi and Yung-Sung Chuang and Cheng-I Jeff Lai and others",
    title="{SUPERB}: Speech Processing Universal {PERformance} Benchmark",
    booktitle="Proc. Interspeech",
    pages="1194--1198",
    doi="10.21437/Interspeech.2021-1775",
    year="2021",
)
CHALLENGE = _cite(
    "inproceedings",
    "feng2023superb",
    "Feng et al., 2023",
    author="Tzu-hsun Feng and Annie Dong and Ching-Feng Yeh and Shu-wen Yang and others",
    title="{SUPERB @ SLT} 2022: Challenge on Generalization and Efficiency of Self-Supervised "
    "Speech Representation Learning",
    booktitle="Proc. IEEE SLT 2022",
    year="2023",
)
LIBRISPEECH = _cite(
    "inproceedings",
    "panayotov2015librispeech",
    "Panayotov et al., 2015",
    author="Vassil Panayotov and Guoguo Chen and Daniel Povey and Sanjeev Khudanpur",
    title="{LibriSpeech}: An {ASR} Corpus Based on Public Domain Audio Books",
    booktitle="Proc. IEEE ICASSP",
    pages="5206--5210",
    year="2015",
)
DEEPSPEED = _cite(
    "inproceedings",
    "rasley2020deepspeed",
    "Rasley et al., 2020",
    author="Jeff Rasley and Samyam Rajbhandari and Olatunji Ruwase and Yuxiong He",
    title="{DeepSpeed}: System Optimizations Enable Training Deep Learning Models with Over 100 "
    "Billion Parameters",
    booktitle="Proc. ACM SIGKDD",
    pages="3505--3506",
    doi="10.1145/3394486.3406703",
    year="2020",
)
RANKME = _cite(
    "inproceedings",
    "garrido2023rankme",
    "Garrido et al., 2023",
    author="Quentin Garrido and Randall Balestriero and Laurent Najman and Yann LeCun",
    title="{RankMe}: Assessing the Downstream Performance of Pretrained Self-Supervised "
    "Representations by Their Rank",
    booktitle="Proc. ICML",
    pages="10929--10974",
    year="2023",
)
LIBRILIGHT = _cite(
    "inproceedings",
    "kahn2020librilight",
    "Kahn et al., 2020",
    author="Jacob Kahn and Morgane Riviere and Weiyi Zheng and Evgeny Kharitonov and others",
    title="{Libri-Light}: A Benchmark for {ASR} with Limited or No Supervision",
    booktitle="Proc. IEEE ICASSP",
    year="2020",
)
VOXCELEB = _cite(
    "inproceedings",
    "nagrani2017voxceleb",
    "Nagrani et al., 2017",
    author="Arsha Nagrani and Joon Son Chung and Andrew Zisserman",
    title="{VoxCeleb}: A Large-Scale Speaker Identification Dataset",
    booktitle="Proc. Interspeech",
    year="2017",
)
VOICEBANK = _cite(
    "misc",
    "valentini2017noisy",
    "Valentini-Botinhao, 2017",
    author="Cassia Valentini-Botinhao",
    title="Noisy Speech Database for Training Speech Enhancement Algorithms and {TTS} Models",
    howpublished="University of Edinburgh",
    doi="10.7488/ds/2117",
    year="2017",
)
LIBRIMIX = _cite(
    "misc",
    "cosentino2020librimix",
    "Cosentino et al., 2020",
    author="Joris Cosentino and Manuel Pariente and Samuele Cornell and Antoine Deleforge and "
    "Emmanuel Vincent",
    title="{LibriMix}: An Open-Source Dataset for Generalizable Speech Separation",
    howpublished="arXiv:2005.11262",
    year="2020",
)

# By the name that --data gives it.
CORPORA: dict[str, tuple[str, Citation | None]] = {
    "librispeech": ("LibriSpeech", LIBRISPEECH),
    "librilight": ("Libri-light", LIBRILIGHT),
    "voxceleb1": ("VoxCeleb1", VOXCELEB),
    "voicebank": ("VoiceBank-DEMAND", VOICEBANK),
    "librimix": ("LibriMix", LIBRIMIX),
    "noise": ("supplied noise recordings", None),
    OWN_DATA: ("our own dataset", None),
}
