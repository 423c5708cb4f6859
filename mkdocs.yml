site_name: baserate
site_description: Classification where the event is rare

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

exclude_docs: "*.py"

markdown_extensions:
  - pymdownx.superfences
  - tables
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: null
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false

validation:
  anchors: warn

nav:
  - index.md
  - Tasks:
      - fit.md
      - evaluate.md
      - decisions.md
      - remedies.md
      - samplers.md
      - labels.md
      - monitoring.md
      - challenge.md
      - scale.md
      - imbalanced-learn.md
  - Reference:
      - files.md
      - model-file.md
      - metrics.md
      - simulator.md
      - architecture.md
      - api.md
  - Methods:
      - methods/statistics.md
      - methods/learner.md
      - methods/remedies.md
      - methods/samplers.md
      - methods/labels.md
      - methods/monitoring.md
  - Benchmarks:
      - benchmarks/quality.md
      - benchmarks/coverage.md
      - benchmarks/remedies.md
      - benchmarks/labels.md
      - benchmarks/monitoring.md
      - benchmarks/commands.md
      - benchmarks/learner.md
      - benchmarks/metrics.md
      - benchmarks/samplers.md
      - benchmarks/reading.md
      - benchmarks/scale.md
