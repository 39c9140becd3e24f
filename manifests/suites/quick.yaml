# All four tasks from one LibriSpeech subset, for a laptop. Not the paper's protocol: its figures
# compare only with each other. See docs/data.md.
name: quick
seed: 1337

one_subset:
  # ASR, SE and SS keep these groups apart; SID has every speaker in every split.
  speakers: {train: 28, dev: 4, test: 8}
  seconds_per_speaker: 60
  shortest_seconds: 2
  sid_held_out: 0.4
  # Longer speech is cut to this for SE and SS. Many short mixtures teach separation, where a few
  # long ones are only memorised.
  mixture_seconds: 2
  noisy_utterances: {train: 300, dev: 39, test: 99}
  snr_db: [0, 5, 10]
  mixtures: {train: 800, dev: 50, test: 120}
  source_level_db: [-33, -25]

# Chosen on dev: see docs/probes.md.
training:
  asr:
    updates: 400
    batch_size: 4
    evaluate_every: 100
    learning_rate: 2.0e-3
    sweep: [1.0e-3, 2.0e-3, 4.0e-3]
    # Without these, CTC emits only blanks for most of a schedule several times as long.
    fast_start: true
    warm_up: 0.1
    layer_rate_factor: 20
    specaugment: false
    # A weak model gets every word wrong long after it has begun to spell.
    break_ties: true
  sid:
    updates: 4000
    batch_size: 32
    evaluate_every: 100
    # Ten times this is unstable for weaker features, and so for the score's zero point.
    learning_rate: 1.0e-3
    sweep: [1.0e-4, 1.0e-3, 1.0e-2, 1.0e-1]
  se:
    updates: 400
    batch_size: 4
    evaluate_every: 100
    learning_rate: 5.0e-4
    sweep: [2.5e-4, 5.0e-4, 1.0e-3]
  ss:
    updates: 1000
    batch_size: 4
    evaluate_every: 200
    learning_rate: 5.0e-4
    sweep: [2.5e-4, 5.0e-4, 1.0e-3]
