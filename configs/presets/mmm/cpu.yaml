# MMM for about 15 minutes on 2 cores without bf16.
base: ../momask/cpu.yaml
tokenizer: {layers: 1, codes: 2048, code_dim: 32, dead_below: 0.03, reset_every: 21}
mask: {head: linear, replace: 0.2, cross_layers: 1, condition_dropout: 0}
stages:
  tokenizer: {steps: 7000}
  mask: {steps: 4000, share: 6}
  residual: null
