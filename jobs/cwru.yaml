# From raw CWRU recordings to a score on bearings that training has never seen.
dataset: ../datasets/cwru.yaml
# Two bearings of each fault. With one, the score says more about that bearing than about the model.
split: {test: 0.3}
