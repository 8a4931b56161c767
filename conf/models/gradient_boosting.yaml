gradient_boosting:
  description: Gradient-boosted trees
  classifier: sklearn.ensemble.GradientBoostingClassifier
  regressor: sklearn.ensemble.GradientBoostingRegressor
  params: {n_estimators: 100}
