knn:
  description: k nearest neighbours
  classifier: sklearn.neighbors.KNeighborsClassifier
  regressor: sklearn.neighbors.KNeighborsRegressor
  params: {n_neighbors: 5}
  space:
    n_neighbors: [3, 5, 8, 12, 18, 27, 40, 60]
    weights: [uniform, distance]
    p: [1, 2]
