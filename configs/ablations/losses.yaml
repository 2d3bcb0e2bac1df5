description: Each loss left out.
model: gaitgen
retrain: tokenizer
variants:
  no classifier: {tokenizer.classifier_weight: 0}
  no adversary: {tokenizer.adversary_weight: 0}
  neither: {tokenizer.classifier_weight: 0, tokenizer.adversary_weight: 0}
  no geodesic: {tokenizer.geodesic_weight: 0}
  no commitment: {tokenizer.commitment_weight: 0}
