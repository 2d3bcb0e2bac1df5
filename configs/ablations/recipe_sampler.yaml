description: The changes that the cpu and gpu presets make to the published sampler, taken back alone.
model: gaitgen-plus
retrain: none
variants:
  likeliest tokens first: {sampler.order_noise: 0}
  guidance 4 and 5: {sampler.guidance: 4, sampler.residual_guidance: 5}
  3 steps: {sampler.steps: 3}
