description: Extra healthy walks from another dataset, in the first stage.
model: gaitgen
healthy_data: true
variants:
  with extra healthy walks: {}
