# docs/pipeline.md describes the stages. Each lists the code that it imports, so an edit re-runs only
# what it can affect. ${core} is the digest of the code that all stages import, and makes `check` run
# first. A file in ${local} is the digest of a model, if params.yaml names a local directory.
vars:
  - lib: lib/eventlens
    core: data/plan/core.json
    local: data/plan/models

stages:
  check:
    cmd: python -m stages.check
    deps: [stages, "${lib}", params.yaml, data/own]
    outs:
      - data/plan: {persist: true} # so that a rejected parameter deletes nothing

  # DESED: trigger detection with dialogues
  prepare:
    cmd: python -m stages.prepare
    deps: [stages/prepare.py, "${core}", "${lib}/corpora", "${lib}/articles", "${lib}/links",
           "${lib}/text", data/sample, data/own]
    params: [corpus, split_seed]
    outs: [data/corpus]
  train_filter:
    cmd: python -m stages.train_filter
    deps: [stages/train_filter.py, "${core}", "${lib}/tagger", "${lib}/training",
           "${lib}/evaluation/triggers.py", "${local}/filter.json", data/corpus,
           data/plan/roles.json]
    params: [filter]
    outs: [models/filter]
  train_roles:
    cmd: python -m stages.train_roles
    deps: [stages/train_roles.py, "${core}", "${lib}/dialogue", "${lib}/tagger", "${lib}/training",
           "${local}/generator.json", data/corpus, models/filter, data/plan/roles.json]
    params: [roles, generator.model, generator.format]
    outs: [models/roles]
  generate:
    cmd: python -m stages.generate
    deps: [stages/generate.py, "${core}", "${lib}/dialogue", "${lib}/training",
           "${local}/generator.json", data/corpus, models/roles, data/plan/dialogues.json]
    params: [prompt, generator]
    outs: [data/dialogues]
  train_plain:
    cmd: python -m stages.train plain
    deps: [stages/train.py, "${core}", "${lib}/tagger", "${lib}/training",
           "${lib}/evaluation/triggers.py", "${local}/tagger.json", data/corpus]
    params: [tagger, seeds]
    outs: [models/taggers/plain]
  train:
    foreach: ${attentions}
    do:
      cmd: python -m stages.train ${item}
      deps: [stages/train.py, "${core}", "${lib}/tagger", "${lib}/training",
             "${lib}/evaluation/triggers.py", "${local}/tagger.json", data/corpus, data/dialogues]
      params: [tagger, seeds, utterances]
      outs: ["models/taggers/${item}"]
  analyse:
    cmd: python -m stages.analyse
    deps: [stages/analyse.py, "${core}", "${lib}/tagger", "${lib}/training",
           "${lib}/evaluation/triggers.py", data/corpus, data/dialogues, models/taggers/plain]
    outs: [data/analysis]
  evaluate:
    cmd: python -m stages.evaluate
    deps: [stages/evaluate.py, stages/views.py, "${core}", "${lib}/evaluation", data/corpus,
           models/taggers]
    params: [attention, attentions, seeds]
    outs:
      - metrics/detection.json: &in_git {cache: false}
      - metrics/attention.json: *in_git
      - metrics/plots/variants.csv: *in_git
      - metrics/plots/types.csv: *in_git

  # Aldawsari et al.: foreground and background
  prepare_news:
    cmd: python -m stages.prepare_news
    deps: [stages/prepare_news.py, "${core}", "${lib}/corpora", "${lib}/articles", "${lib}/links",
           "${lib}/text", data/sample, data/own]
    params: [news, split_seed]
    outs: [data/news]
  parse:
    cmd: python -m stages.parse
    deps: [stages/parse.py, "${core}", "${lib}/features", "${local}/parser.json", data/news]
    params: [features.parser]
    outs: [data/features/parse]
  embed:
    cmd: python -m stages.embed
    deps: [stages/embed.py, "${core}", "${lib}/features", "${lib}/training",
           "${local}/embedding.json", data/news]
    params: [features.embedding_model, features.vectors]
    outs: [data/features/embed]
  frames:
    cmd: python -m stages.frames
    deps: [stages/frames.py, "${core}", "${lib}/features", data/news, data/features/parse, data/own]
    params: [features.frame_model, features.semafor]
    outs: [data/features/frames]
  discourse:
    cmd: python -m stages.discourse
    deps: [stages/discourse.py, "${core}", "${lib}/features", data/news]
    outs: [data/features/discourse]
  dates:
    cmd: python -m stages.dates
    deps: [stages/dates.py, "${core}", "${lib}/features", "${lib}/text/periods.py", data/news,
           data/features/parse]
    outs: [data/features/dates]
  classify:
    cmd: python -m stages.classify
    deps: [stages/classify.py, "${core}", "${lib}/grounding", "${lib}/features", "${lib}/linear",
           "${lib}/evaluation", "${lib}/training", data/news, data/features]
    params: [classify]
    outs: [models/ground/logistic]

  # Aldawsari et al.: links between events
  prepare_links:
    foreach: &kinds [subevent, coreference, temporal]
    do:
      cmd: python -m stages.prepare_links ${item}
      deps: [stages/prepare_links.py, "${core}", "${lib}/corpora", "${lib}/articles",
             "${lib}/links", "${lib}/text", data/sample, data/own]
      params: ["links.${item}", split_seed]
      outs: ["data/links/${item}"]
  link_features:
    cmd: python -m stages.link_features
    deps: [stages/link_features.py, "${core}", "${lib}/relations", "${lib}/grounding",
           "${lib}/features", "${lib}/linear", "${lib}/evaluation", "${lib}/training",
           "${lib}/text/periods.py", data/links, data/news, data/features, models/ground]
    params: [features.parser, features.embedding_model, features.vectors, features.frame_model,
             features.semafor]
    outs: [data/link_features]
  relations:
    foreach: *kinds
    do:
      cmd: python -m stages.relations ${item}
      deps: [stages/relations.py, "${core}", "${lib}/relations", "${lib}/grounding",
             "${lib}/features", "${lib}/linear", "${lib}/evaluation", "${lib}/training",
             "${lib}/links", "${lib}/text/periods.py", data/link_features]
      params: [relations]
      outs: ["models/relations/${item}"]

  # The bundle
  prepare_joint:
    cmd: python -m stages.prepare_joint
    deps: [stages/prepare_joint.py, stages/settings.py, "${core}", "${lib}/corpora",
           "${lib}/articles", "${lib}/links", "${lib}/text", "${lib}/joint/settings.py",
           "${lib}/inference/bundle.py", data/sample, data/own]
    params: [joint.corpora, corpus, news, links, split_seed]
    outs: [data/joint]
  train_joint:
    cmd: python -m stages.train_joint
    deps: [stages/train_joint.py, stages/settings.py, "${core}", "${lib}/joint", "${lib}/inference",
           "${lib}/pretrained", "${lib}/training", "${lib}/evaluation", "${lib}/links",
           "${lib}/text", "${lib}/articles/settings.py", "${lib}/corpora/settings.py",
           "${local}/joint.json", data/joint]
    params: [joint]
    outs: [models/joint]
  export:
    cmd: python -m stages.export
    deps: [stages/export.py, stages/settings.py, "${core}", "${lib}", data/corpus, data/joint,
           data/dialogues, "models/taggers/${attention}", models/joint]
    params: [export, joint, attention, seeds, tagger, prompt, further_training, utterances, roles,
             generator]
    outs: [models/bundle]
  annotate:
    cmd: python -m stages.annotate
    deps: [stages/annotate.py, stages/settings.py, "${core}", "${lib}", models/bundle,
           "models/taggers/${attention}", data/corpus, data/news, data/own]
    params: [corpus, news, attention, annotate]
    outs: [data/annotated]
  report:
    cmd: python -m stages.report
    deps: [stages/report.py, "${core}", "${lib}", data/annotated, data/corpus, data/dialogues,
           data/news, metrics/attention.json, models/ground, models/taggers]
    params: [attention, attentions]
    outs: [metrics/report.html]
  publish:
    cmd: python -m stages.publish
    deps: [stages/publish.py, stages/views.py, "${core}", metrics/detection.json, data/corpus,
           data/news, data/links, data/dialogues, data/analysis, data/features, data/annotated,
           models/filter, models/roles, models/taggers, models/ground, models/relations,
           models/joint]
    params: [attentions]
    outs:
      - metrics/summary.json: *in_git
      - metrics/prepare.json: *in_git
      - metrics/roles.json: *in_git
      - metrics/generate.json: *in_git
      - metrics/train.json: *in_git
      - metrics/features.json: *in_git
      - metrics/grounding.json: *in_git
      - metrics/relations.json: *in_git
      - metrics/joint.json: *in_git
      - metrics/annotate.json: *in_git
      - metrics/plots/curves.csv: *in_git
      - metrics/plots/fine.csv: *in_git
      - metrics/plots/coarse.csv: *in_git

artifacts:
  bundle:
    path: models/bundle
    type: model
    desc: The trained models, as `eventlens annotate --model` reads them.

metrics:
  - metrics/summary.json

plots:
  - metrics/plots/curves.csv:
      {template: stages/curves.vega.json, x: epoch, y: dev, y_label: dev F1, title: Tagger training}
  - metrics/plots/variants.csv: {template: bar_horizontal, x: f1, y: variant, title: Test Trig-C}
  - metrics/plots/types.csv: &confusion {template: confusion, x: predicted, y: gold}
  - metrics/plots/fine.csv: *confusion
  - metrics/plots/coarse.csv: *confusion
