# The defaults of every run. docs/config.md describes each key.
defaults:
  - _self_
  - datasets: []
  - models: [baseline, logistic, linear, knn, decision_tree, random_forest, hist_gradient_boosting]
  - split: kfold
  - executor: local

metrics: []        # empty: the default list for each dataset's task
seed: 7
tune: null         # auto: also tune each model that has a space
target_transform: null   # log: fit every regressor to the logarithm of the target
threshold: null    # tune, or a number: for every classifier
race: false
explain: false     # true: the leader; or a list of models
jobs: null         # null: every usable core
timeout: 3600      # seconds a fit
memory: null       # limit a fit, such as 4GB
output: null       # null: a new folder under outputs/EXPERIMENT/
store: outputs/.store
refit: false
train_scores: false
against: null
gates: []
accept: false      # true: later drops are measured from this run
control: null      # a model to test against each other one
skip_bad_data: false
templates: null
