# `student` and `teacher` take the keys of `joint` in ../params.yaml, and `repeats`.
student:
  model: sentence-transformers/all-MiniLM-L12-v2@a50ef00143b4d5391434df20ae11632588ac25be
  window_size: 384
  repeats: {news_events: 1, wikinews_events: 1, wikinews: 1, framenet: 1} # passes in one epoch
  epochs: 2
  batch_size: 2
  learning_rate: 2.0e-4
  layer_decay: 0.93
  head_scale: 6.0
  weight_decay: 0.01
  warmup: 0.05

teacher_seeds: [] # one teacher for each seed; with none, the student learns from the labels alone
workers: 1 # processes that train the teachers and label the raw text
teacher: # needs a GPU; these values have not been tuned
  model: FacebookAI/roberta-large@722cf37b1afa9454edce342e7895e588b6ff1d59
  window_size: 512
  repeats: {news_events: 1, wikinews_events: 1, wikinews: 1, framenet: 1}
  epochs: 4
  batch_size: 8
  learning_rate: 4.0e-5
  layer_decay: 0.95
  head_scale: 12.0
  weight_decay: 0.01
  warmup: 0.08
