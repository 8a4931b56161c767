catboost:
  description: CatBoost; needs the catboost extra
  classifier: catboost.CatBoostClassifier
  regressor: catboost.CatBoostRegressor
  space:
    iterations: [200, 400, 800]
    learning_rate: {low: 0.02, high: 0.15, log: true}
    depth: [3, 4, 6]
    l2_leaf_reg: [1, 3, 10]
