site_name: Pliant
site_description: Find and label images by composing concepts.
use_directory_urls: false
strict: true

nav:
  - Start: index.md
  - Tasks:
      - tutorial.md
      - collections.md
      - search.md
      - labels.md
      - reviews.md
      - checks.md
      - scenes.md
      - catalogues.md
      - ground.md
      - serve.md
      - studies.md
  - Reference:
      - cli.md
      - python.md
      - api.md
      - files.md
      - queries.md
      - models.md
      - methods.md
      - benchmarks.md
  - Changelog: changelog.md
  - development.md

theme:
  name: material
  font: false  # the theme's own fonts would come from another host
  features:
    - content.code.copy
    - navigation.sections
    - search.highlight
extra_css: [site.css]
extra:
  generator: false

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.snippets:
      base_path: !relative $config_dir
      check_paths: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [tools/python_reference.py]
            docstring_style: numpy
            docstring_section_style: list
            docstring_options:
              warnings: false  # such as for a parameter that is described without its type
            filters: ["!^_"]
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
