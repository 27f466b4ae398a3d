# Makes the model that ships in the package; docs/model.md describes it. This directory is a DVC
# project of its own, so `dvc repro`, `dvc push` and `dvc pull` in the repository root ignore it.
vars:
  - lib: ../lib/eventlens

stages:
  prepare:
    cmd: cd .. && python -m pretraining.prepare
    deps: [prepare.py, "${lib}/corpora"]
    outs: [data]
  train:
    cmd: cd .. && python -m pretraining.train
    deps: [train.py, "${lib}/joint", "${lib}/inference/encoding.py", data]
    params: [student, teacher, teacher_seeds]
    outs: [checkpoint]
  export:
    cmd: cd .. && python -m pretraining.export
    deps: [export.py, card.md, "${lib}/joint", "${lib}/inference", "${lib}/text", data, checkpoint]
    outs: [bundle]
    metrics:
      - metrics.json: {cache: false}
