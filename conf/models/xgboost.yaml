xgboost:
  description: XGBoost; needs the xgboost extra
  classifier: xgboost.XGBClassifier
  regressor: xgboost.XGBRegressor
