xgboost:
  description: XGBoost; needs the xgboost extra
  classifier: xgboost.XGBClassifier
  regressor: xgboost.XGBRegressor
  space:
    n_estimators: [50, 100, 200, 400]
    learning_rate: {low: 0.02, high: 0.2, log: true}
    max_depth: [2, 3, 4, 6]
    min_child_weight: [1, 3, 8]
    subsample: [0.7, 1.0]
    colsample_bynode: [0.2, 0.5]
