description: The changes that the cpu and gpu presets make to the published transformers, taken back alone.
model: gaitgen-plus
variants:
  learned embeddings: {mask.frozen_codes: false, residual.frozen_codes: false}
  sinusoidal positions: {mask.positions: sinusoidal, residual.positions: sinusoidal}
  codes scored without their length: {residual.code_lengths: false}
  windows of four strides: {max_tokens: 32}
