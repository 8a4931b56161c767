asthma_binary:
  description: 3,000 generated lung tests, in two classes.
  notice: Synthetic data, which shows nothing about asthma.
  loader: runner.data.generators.asthma
  args: {classes: 2}
  target: label
