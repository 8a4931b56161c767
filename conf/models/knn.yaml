knn:
  description: k nearest neighbours
  classifier: sklearn.neighbors.KNeighborsClassifier
  regressor: sklearn.neighbors.KNeighborsRegressor
  params: {n_neighbors: 5}
