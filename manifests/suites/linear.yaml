# A linear probe on every state, from one LibriSpeech subset, in minutes. Not the paper's protocol:
# its figures compare only with each other. See docs/linear.md.
name: linear
seed: 1337

cross_validated:
  tasks: [asr, sid, se, ss]
  speakers: 40
  folds: 5
  # ASR and SID share these: each speaker's shortest, from two chapters where there are two.
  recordings_per_speaker: 5
  shortest_seconds: 2
  # For SE and SS. Longer speech is cut.
  mixtures_per_speaker: 1
  mixture_seconds: 3
  snr_db: [0, 5, 10]
  source_level_db: [-33, -25]
