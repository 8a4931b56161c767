lightgbm:
  description: LightGBM; needs the lightgbm extra
  classifier: lightgbm.LGBMClassifier
  regressor: lightgbm.LGBMRegressor
  params: {verbose: -1}
  space:
    n_estimators: [50, 100, 200, 400]
    learning_rate: {low: 0.02, high: 0.2, log: true}
    num_leaves: [4, 8, 16, 32]
    min_child_samples: [3, 8, 20]
    feature_fraction_bynode: [0.2, 0.5]
    extra_trees: [false, true]
