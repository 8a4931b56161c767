ensemble:
  description: A weighted average of the run's other models, or of its `members`
  members: all
