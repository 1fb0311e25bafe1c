site_name: flakebook
site_description: A guide to flaky tests that call a model
site_url: !ENV [SITE_URL, ""]
strict: true
watch: [notebooks, src]
hooks:
  - scripts/site/site_hook.py
  - scripts/site/notebook_pages.py
  - scripts/site/sql_tabs.py
  - scripts/site/example_dates.py
  - scripts/site/site_address.py
  - scripts/site/sample_report.py
  - scripts/site/wayfinding.py
exclude_docs: |
  __pycache__/
  ruff.toml
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

# There is no repo_url and no web font: both make the browser call other hosts.
theme:
  name: material
  font: false
  icon:
    logo: material/snowflake
  favicon: assets/icon.svg
  features:
    - content.code.copy
    - content.tabs.link
    - navigation.footer
    - search.highlight
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: custom
      accent: custom
      toggle: { icon: material/weather-night, name: Switch to dark }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: custom
      accent: custom
      toggle: { icon: material/weather-sunny, name: Switch to light }

extra_css: [assets/vendor/katex/katex.min.css, assets/site.css, assets/outputs.css, assets/chart.css, assets/calculators.css]
extra_javascript: [assets/vendor/katex/katex.min.js, assets/site.js, assets/calculators.js]

plugins:
  - search # only for the box: scripts/site/search_index.py replaces its index and its worker
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            members: false # a class shows only those that the page names
            separate_signature: true
            line_length: 40 # fits a phone
            show_labels: false
            extensions: [scripts/site/api_defaults.py]
            docstring_section_style: list
            docstring_options: { returns_multiple_items: false }

markdown_extensions:
  - admonition
  - attr_list
  - def_list
  - md_in_html
  - tables
  - toc: { permalink: true }
  - pymdownx.arithmatex: { generic: true, inline_syntax: [round], block_syntax: [square] }
  - pymdownx.details
  - pymdownx.highlight
  - pymdownx.snippets: { base_path: [docs/recipes, src/flakebook, .], check_paths: true }
  - pymdownx.superfences: { preserve_tabs: true }
  - pymdownx.tabbed: { alternate_style: true }

nav:
  - Start here: index.md
  - Ten minutes to a gate: start.md
  - Cheat sheet: cheat-sheet.md
  - Judge a test against main: guides/gate.md
  - The build is red now:
      - Flake or regression?: guides/regression.md
      - The model never answered: guides/no_answer.md
      - Passes locally, fails in CI: guides/local_ci.md
      - The provider or your code?: guides/provider.md
      - Bisect a prompt change: guides/bisecting.md
      - Did the fix work?: guides/proving.md
  - One test keeps flaking:
      - How many retries?: guides/retries.md
      - Run N times, require K: guides/voting.md
      - Quarantine a test: guides/quarantine.md
  - The test asks for too much:
      - Check properties, not text: guides/properties.md
      - Hard and soft checks: guides/hard_soft.md
      - Is it deterministic?: guides/determinism.md
      - Remove the model call: guides/freezing.md
      - Test an agent: guides/agents.md
  - Prompts, judges and money:
      - Is the new prompt worse?: guides/diff.md
      - The answer or the judge?: guides/judge.md
      - What do the tests cost?: guides/cost.md
  - The whole suite is unreliable:
      - A dashboard: guides/dashboard.md
      - An acceptable flake rate: guides/budget.md
      - What to fix first: guides/fix_first.md
      - Group the failures: guides/grouping.md
  - Real cases:
      - A retry hid a defect: guides/case_study.md
      - Red every night: guides/nightly.md
  - Example reports:
      - A simulated team: sample-report.html
      - A real project: gptme-report.html
  - Recipes: recipes/index.md
  - Your history:
      - 1. Set a reporter: your-history/reporters.md
      - 2. Upload from CI: your-history/ci.md
      - 3. Run it on your reports: your-history/report.md
      - 4. Keep the history: your-history/keeping.md
  - Reference:
      - Glossary: reference/glossary.md
      - Commands and packages:
          - Commands: reference/commands.md
          - The gate: reference/gate.md
          - The pytest plugin: reference/plugin.md
          - Vitest and Jest: reference/typescript.md
          - Python API: reference/api.md
          - Provider errors: reference/provider-errors.md
          - Versions and upgrades: reference/versions.md
      - Test results:
          - Formats: reference/formats.md
          - CSV, JSON and Parquet tables: reference/tables.md
          - The table: reference/table.md
          - Draw records: reference/draws.md
          - Queries: reference/queries.md
          - Archives, limits and secrets: reference/limits.md
      - Files that flakebook keeps:
          - The baseline file: reference/baseline.md
          - The stored history: reference/store.md
      - How it works:
          - Methods: reference/methods.md
          - Benchmarks: reference/benchmarks.md
      - Example data:
          - The sample history: reference/sample.md
          - Real data: reference/real-data.md
          - The recorded model: reference/recordings.md
  - Notebooks:
      - notebooks/gate.ipynb
      - notebooks/regression.ipynb
      - notebooks/no_answer.ipynb
      - notebooks/local_ci.ipynb
      - notebooks/provider.ipynb
      - notebooks/bisecting.ipynb
      - notebooks/proving.ipynb
      - notebooks/retries.ipynb
      - notebooks/voting.ipynb
      - notebooks/quarantine.ipynb
      - notebooks/properties.ipynb
      - notebooks/hard_soft.ipynb
      - notebooks/determinism.ipynb
      - notebooks/freezing.ipynb
      - notebooks/agents.ipynb
      - notebooks/diff.ipynb
      - notebooks/judge.ipynb
      - notebooks/cost.ipynb
      - notebooks/dashboard.ipynb
      - notebooks/budget.ipynb
      - notebooks/fix_first.ipynb
      - notebooks/grouping.ipynb
      - notebooks/case_study.ipynb
      - notebooks/nightly.ipynb
      - notebooks/methods.ipynb
