asthma_multiclass:
  description: The same 3,000 generated lung tests, in three classes.
  notice: Synthetic data, which shows nothing about asthma.
  loader: runner.data.generators.asthma
  args: {classes: 3}
  target: label
  task: classification
