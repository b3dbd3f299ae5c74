site_name: microduck-sim2real
site_dir: build/site
strict: true
theme: {name: readthedocs, highlightjs: false}
validation: {anchors: warn, omitted_files: warn, unrecognized_links: warn}
hooks: [scripts/api_reference.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            {heading_level: 3, show_root_heading: true, show_source: false, docstring_options: {warnings: false}}
nav:
  - index.md
  - tutorial.md
  - Guides: [robots.md, tricks.md, sweeps.md, fit.md, new_task.md, hardware.md, deployment.md]
  - Reference:
      - install.md
      - training.md
      - scorecard.md
      - tasks.md
      - randomization.md
      - actuators.md
      - identify.md
      - play.md
      - export.md
      - engines.md
      - dynamics.md
      - constraints.md
      - python.md
      - api.md
      - architecture.md
      - formats.md
      - performance.md
      - glossary.md
