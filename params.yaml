# Change a value here and run `dvc repro`, or try one with `dvc exp run -S prompt=3`.

corpus: sample # triggers: sample, phee, casie, fosaed, wikinews, or a directory in data/own/
news: sample # foreground labels: sample, wikinews, or a directory in data/own/
links: # sample or a directory in data/own/; also hieve for the first two, wikinews for the third
  subevent: sample
  coreference: sample
  temporal: sample
split_seed: 0 # splits a corpus of your own that has no train, dev and test files

prompt: 1 # 0 (none), 1 to 4, or your own sentence: -S "prompt='Who did what?'"
further_training: true # generate with role models, trained on the corpus's conversations
utterances: 2 # replies that the tagger reads, 1 to generator.turns
attentions: # the dialogue variants to train beside plain; with [] nothing is generated
  - token
  - utterance
  - hybrid
attention: hybrid # the one that is scored in detection.json and exported, or plain
seeds:
  - 13

roles:
  count: 2 # the roles that speak most get a model each
  method: lora # lora (adapters on one base) or full (use a learning rate near 3.0e-5)
  lora_rank: 16
  lora_layers: 10 # adapt this many top layers; the roles share the work of those below
  canned_repeats: 10 # a turn found word for word in this many conversations is dropped
  replies: 5 # an excerpt is a turn with an event and this many replies
  max_excerpts: 200 # bounds the cost; null takes all
  max_per_conversation: 1 # null takes all
  max_tokens: 160 # of an excerpt
  held_out: 0.1 # the fraction of conversations kept for perplexity
  epochs: 1
  min_steps: 0
  batch_size: 4
  learning_rate: 1.0e-3
  weight_decay: 5.0e-5
  warmup: 0.1 # a fraction of all steps, or from 1 up a number of steps
  clip: 1.0
  precision: auto
  seed: 0

generator:
  model: auto # a Hugging Face name or directory; auto: SmolLM2-135M-Instruct (Chinese roles: bert-base-chinese)
  format: auto # chat, dialogpt or cdial; narrative is the control, a plain GPT-2 continuation
  turns: 2 # replies stored for each sentence, 1 to 5
  reply_tokens: 24 # the longest reply
  sentence_tokens: 256 # the generator reads this many tokens of a longer sentence
  block_ngram: 3 # no run of this many tokens occurs twice; 0 turns the block off
  precision: auto # auto (mixed on CUDA, fp32 on a CPU), fp32, or bf16 (changes replies)

filter: # the small plain tagger that picks conversation turns; takes any setting of `tagger`
  layers: 3
  epochs: 2
  min_steps: 100
  learning_rate: 2.0e-4
  layer_decay: 1.0
  precision: auto

tagger:
  encoder: auto # a Hugging Face name or directory; auto: all-MiniLM-L6-v2, or bert-base-chinese
  layers: 0 # keep only this many of the encoder's layers; 0 keeps all
  max_length: 256 # tokens; a longer sentence is read in windows
  scaled_attention: false # divide the dot product of equation 3 by the root of the hidden size
  decoding: spans # spans: likeliest spans above a threshold tuned on dev; argmax: the paper's
  epochs: 4
  min_steps: 150 # a small corpus gets more epochs, to take this many steps
  batch_size: 16 # sentences
  learning_rate: 3.0e-4 # of the top layer
  layer_decay: 0.8 # each lower layer learns at this fraction of the rate above it
  averaging: 0.25 # also try a moving average of the weights, over this fraction of the steps
  head_scale: 10.0 # the head's rate, as a multiple of learning_rate
  dropout: 0.3 # before the classifier
  weight_decay: 5.0e-5
  warmup: 0.1 # a fraction of all steps, or from 1 up a number of steps
  clip: 1.0
  precision: auto # auto (mixed on CUDA, fp32 on a CPU), fp32 or bf16

features:
  parser: en_core_web_sm # an English spaCy pipeline, by name or directory
  embedding_model: google-bert/bert-base-uncased # any Hugging Face encoder
  vectors: contextual # or static: the encoder's input embeddings, which see no context
  frame_model: null # a file in data/own/ from `eventlens train-frames`, in place of ours
  semafor: null # a file in data/own/ with the JSON of your own SEMAFOR run
  workers: null # JVMs for each Java tool (null: one a core); changing it re-runs nothing

classify: # the paper's logistic regression, one class against the rest
  c: 0.1 # the inverse of the L2 penalty's strength
  balanced: true # weigh rare classes up, as the paper does
  folds: 5 # of the cross-validation, by document

relations: # the paper's link scorers; the bundle's links come from the joint model
  scorer: paper # its logistic regressions and features, discourse trees included
  reach: 128 # the maximum distance between the two events of a pair, in events
  folds: 5 # for a corpus without dev and test links

joint: # the model that annotates articles: one encoder, with a head for each layer
  model: pretrained # or a bundle directory, or an encoder's Hugging Face name or directory
  corpora: auto # or a list; auto: corpus, then those of news and links that are not the sample
  window_size: 384 # tokens in one encoder pass; a trained joint model keeps its own
  frozen_layers: 3 # the lowest layers; if not 0, also the embeddings
  epochs: 2
  min_steps: 0 # a small corpus gets more epochs, to take this many steps
  batch_size: 2 # articles
  learning_rate: 1.0e-4 # of the top layer
  layer_decay: 0.9 # each layer's learning rate, as a fraction of that of the layer above
  head_scale: 30.0 # the heads' learning rate, as a multiple of learning_rate
  weight_decay: 0.01
  warmup: 0.1 # a fraction of all steps, or from 1 up a number of steps
  clip: 1.0
  precision: auto # auto (mixed on CUDA, fp32 on a CPU), fp32 or bf16
  seed: 13

export:
  tagger: true # include the tagger that `attention` names; false: a bundle that needs no torch

annotate:
  articles: test # the trigger corpus's test split, or the name of a directory in data/own/
  max_test_articles: 200 # of the test split (null: all); a directory of your own is read whole
  reading: # for your own directory: any input option of `eventlens annotate`, such as text_column
    encoding: utf-8
    date_order: null # day-first or month-first, if the dates do not settle it
