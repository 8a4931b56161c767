extra_trees:
  description: Extremely randomised trees
  classifier: sklearn.ensemble.ExtraTreesClassifier
  regressor: sklearn.ensemble.ExtraTreesRegressor
  params: {n_estimators: 100}
