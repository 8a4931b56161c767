description: Strong and varied models, each tuned, and their ensemble; add data= and target=
defaults:
  - override /models: [baseline, logistic, ridge, knn, svm, extra_trees, gradient_boosting, hist_gradient_boosting, ensemble]
models:
  logistic: {tune: auto}
  ridge: {tune: auto, classifier: null}
  knn: {tune: auto, max_rows: 20000}
  svm: {tune: auto, search: {trials: 12}, calibrate: sigmoid, max_rows: 10000, max_columns: 1000}
  extra_trees: {tune: auto, search: {trials: 3}, max_columns: 1000}
  gradient_boosting: {tune: auto, search: {trials: 3}, params: {max_features: 0.3}, max_rows: 20000, max_columns: 500}
  hist_gradient_boosting: {tune: auto, search: {trials: 8}}
split: {folds: 5}
