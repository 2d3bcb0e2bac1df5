description: The changes that the cpu and gpu presets make to the published sampler, taken back alone.
model: gaitgen-plus
retrain: none
variants:
  likeliest tokens first: {sampler.order_noise: 0}
  3 steps: {sampler.steps: 3}
