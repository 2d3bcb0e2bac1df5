description: Each loss left out. A variant equals the unchanged recipe where that lacks the loss already.
retrain: tokenizer
variants:
  no classifier: {tokenizer.classifier_weight: 0}
  no adversary: {tokenizer.adversary_weight: 0}
  neither: {tokenizer.classifier_weight: 0, tokenizer.adversary_weight: 0}
  no geodesic: {tokenizer.geodesic_weight: 0}
  no commitment: {tokenizer.commitment_weight: 0}
