description: Each change that the cpu and gpu presets make to the published tokenizer, taken back alone.
model: gaitgen-plus
retrain: tokenizer
variants:
  class spreads, no covariance: {tokenizer.class_moments: true}
  no class moments: {tokenizer.class_moments: false}
  no swap losses: {tokenizer.swaps: null}
  no deviation loss: {tokenizer.swaps.deviation_weight: 0}
  no class loss: {tokenizer.swaps.class_weight: 0}
  no timing loss: {tokenizer.swaps.timing_weight: 0}
  no planted loss: {tokenizer.swaps.planted_weight: 0}
  no joint and foot losses: {tokenizer.joint_weight: 0, tokenizer.foot_weight: 0}
  no posture noise: {tokenizer.posture_noise: 0}
  no edge windows: {tokenizer.edge_windows: 0}
  6 layers: {tokenizer.layers: 6}
  64 latent channels: {tokenizer.code_dim: 64}
  commitment 0.02: {tokenizer.commitment_weight: 0.02}
  all 263 features: {tokenizer.features: all}
