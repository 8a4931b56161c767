gradient_boosting:
  description: Gradient-boosted trees
  classifier: sklearn.ensemble.GradientBoostingClassifier
  regressor: sklearn.ensemble.GradientBoostingRegressor
  params: {n_estimators: 100}
  space:
    n_estimators: [50, 100, 200, 400]
    learning_rate: {low: 0.03, high: 0.15, log: true}
    max_depth: [2, 3, 4, 6]
    min_samples_leaf: [2, 5, 15]
    max_features: [0.15, 0.3]
    subsample: [0.7]
