decision_tree:
  description: One decision tree
  classifier: sklearn.tree.DecisionTreeClassifier
  regressor: sklearn.tree.DecisionTreeRegressor
