"""The spoken digits as other suites take them. These run in a virtualenv of their own.

DIGITS names the table and MODEL the folder of weights. The accuracy is the last word printed.
"""

REQUIREMENTS = (
    *("xares==0.1.3", "mteb[audio]==2.28.6", "soundfile"),
    *("torch==2.10.0", "torchaudio==2.10.0", "torchcodec==0.10.0"),
)
