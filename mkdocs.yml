# `mkdocs serve` shows the manual; `mkdocs build` writes it to build/manual.
site_name: avsr
site_dir: build/manual
strict: true
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another site
hooks: [tools/manual.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: {show_source: false, show_root_heading: true, show_bases: false}
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}

# Paths are those of the repository, so that the same links work on the site and in a clone.
nav:
  - README.md
  - Getting started:
      - docs/tutorial.md
      - docs/install.md
      - docs/recipes.md
      - docs/python.md
      - docs/migrating.md
      - docs/glossary.md
  - Transcribing:
      - docs/transcribing.md
      - docs/speakers.md
      - docs/named_models.md
      - docs/page.md
      - docs/faces.md
      - docs/personalising.md
  - Corpora:
      - docs/grid.md
      - docs/words.md
      - docs/lrs.md
      - docs/custom.md
      - docs/splits.md
      - docs/corpus_building.md
      - docs/few_labels.md
  - Models:
      - docs/papers.md
      - docs/models.md
      - docs/fusion.md
      - docs/importing.md
      - docs/export.md
  - Training and scoring:
      - docs/training.md
      - docs/convergence.md
      - docs/search.md
      - docs/scoring.md
      - docs/gpu.md
      - docs/storage.md
  - Results:
      - egs/grid/RESULTS.md
      - egs/grid_words/RESULTS.md
      - docs/performance.md
  - Reference:
      - commands.md
      - api.md
      - CHANGELOG.md
  - Development:
      - docs/extending.md
      - docs/architecture.md
      - CONTRIBUTING.md
not_in_nav: |
  egs/*/README.md
