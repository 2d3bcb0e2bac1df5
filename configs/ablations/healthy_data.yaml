description: Extra healthy walks from another dataset, in the first stage.
healthy_data: true
variants:
  with extra healthy walks: {}
