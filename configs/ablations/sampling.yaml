description: The number of sampling steps and their masking schedule.
model: gaitgen
retrain: none
variants:
  5 steps, cosine: {sampler.steps: 5, sampler.schedule: cosine}
  20 steps, cosine: {sampler.steps: 20, sampler.schedule: cosine}
  5 steps, linear: {sampler.steps: 5, sampler.schedule: linear}
  10 steps, linear: {sampler.steps: 10, sampler.schedule: linear}
  20 steps, linear: {sampler.steps: 20, sampler.schedule: linear}
