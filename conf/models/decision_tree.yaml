decision_tree:
  description: One decision tree
  classifier: sklearn.tree.DecisionTreeClassifier
  regressor: sklearn.tree.DecisionTreeRegressor
  space:
    max_depth: [3, 5, 8, null]
    min_samples_leaf: [2, 5, 10, 20, 40]
