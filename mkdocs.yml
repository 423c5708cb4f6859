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
            extensions: [docs/reference.py]
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 1
            members_order: alphabetical
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_root_members_full_path: true
            show_source: false
            show_symbol_type_toc: true

validation:
  anchors: warn

nav:
  - index.md
  - Tasks:
      - fit.md
      - history.md
      - text.md
      - exposure.md
      - reasons.md
      - serving.md
      - evaluate.md
      - decisions.md
      - sign-off.md
      - remedies.md
      - samplers.md
      - labels.md
      - monitoring.md
      - retraining.md
      - challenge.md
      - scale.md
      - imbalanced-learn.md
  - Reference:
      - files.md
      - model-file.md
      - metrics.md
      - simulator.md
      - architecture.md
  - API:
      - api.md
      - baserate: api/baserate.md
      - baserate.models: api/models.md
      - baserate.sampling: api/sampling.md
      - baserate.features: api/features.md
      - baserate.decisions: api/decisions.md
      - baserate.metrics: api/metrics.md
      - baserate.evidence: api/evidence.md
      - baserate.stats: api/stats.md
      - baserate.datasets: api/datasets.md
      - baserate.tables: api/tables.md
      - baserate.neighbors: api/neighbors.md
      - baserate.imblearn: api/imblearn.md
  - Methods:
      - methods/statistics.md
      - methods/dependence.md
      - methods/learner.md
      - methods/remedies.md
      - methods/samplers.md
      - methods/labels.md
      - methods/monitoring.md
  - Benchmarks:
      - benchmarks/quality.md
      - benchmarks/honesty.md
      - benchmarks/history.md
      - benchmarks/text.md
      - benchmarks/exposure.md
      - benchmarks/reasons.md
      - benchmarks/serving.md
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
