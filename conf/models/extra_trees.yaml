extra_trees:
  description: Extremely randomised trees
  classifier: sklearn.ensemble.ExtraTreesClassifier
  regressor: sklearn.ensemble.ExtraTreesRegressor
  params: {n_estimators: 100}
  space:
    max_features: [0.2, 0.5, 0.9]
    min_samples_leaf: [1, 4]
