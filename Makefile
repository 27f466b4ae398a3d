PYTHON ?= python$(shell cat .python-version)
export PATH := $(CURDIR)/.venv/bin:$(PATH)
PIP := .venv/bin/python -m pip install --quiet --disable-pip-version-check
SITE := import site; print(site.getsitepackages()[0])

.PHONY: run test test-install test-gpu lint bench release-model

run: .venv/ready
	.venv/bin/dvc repro

test: .venv/ready-for-development
	.venv/bin/pytest --quiet --numprocesses auto --maxprocesses 4 --dist loadfile

test-install: .venv/ready-for-development
	.venv/bin/python -m benchmarks.install

test-gpu: .venv/ready-for-development
	CUDA_VISIBLE_DEVICES=0 .venv/bin/pytest --quiet tests/training tests/dialogue tests/tagger

lint: .venv/ready-for-development
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

bench: .venv/ready-for-development
	.venv/bin/python -m benchmarks $(ONLY)

release-model: .venv/ready
	cd pretraining && ../.venv/bin/dvc repro
	rm -rf lib/eventlens/pretrained
	cp -R pretraining/bundle lib/eventlens/pretrained

.venv/ready: requirements.txt pyproject.toml
	test -d .venv || $(PYTHON) -m venv .venv
	@# PyPI's torch for Linux brings gigabytes of CUDA, so without a GPU try the CPU build first.
	command -v nvidia-smi >/dev/null || $(PIP) --no-deps --retries 0 \
		--index-url https://download.pytorch.org/whl/cpu $$(grep '^torch==' requirements.txt) || true
	$(PIP) --requirement requirements.txt
	$(PIP) --no-deps --editable .
	@# spaCy's English model comes from GitHub or, where that is out of reach, from conda-forge.
	.venv/bin/python -c 'import en_core_web_sm' 2>/dev/null \
		|| .venv/bin/python -m spacy download en_core_web_sm \
		|| { micromamba create --quiet --yes --no-deps --prefix $(CURDIR)/.venv/conda \
			--channel conda-forge spacy-model-en_core_web_sm \
			&& find .venv/conda -name 'en_core_web_sm*' -type d -prune \
				-exec cp -R {} "$$(.venv/bin/python -c '$(SITE)')" \; ; }
	touch $@

.venv/ready-for-development: .venv/ready requirements-dev.txt
	$(PIP) --requirement requirements.txt --requirement requirements-dev.txt
	touch $@
