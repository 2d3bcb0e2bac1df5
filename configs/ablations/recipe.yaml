description: What the tokenizer on the stride clock has, taken back alone.
model: gaitgen-plus
retrain: tokenizer
variants:
  nothing for few patients: {tokenizer.few_patients: false}
  one token each for person and pathology: {tokenizer.person_tokens: 1, tokenizer.pathology_tokens: 1}
  no foot loss: {tokenizer.foot_weight: 0}
  no posture noise: {tokenizer.posture_noise: 0}
  6 layers: {tokenizer.layers: 6}
