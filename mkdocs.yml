site_name: lsfm
site_description: From a folder of raw 3D face scans to a 3D morphable model, with no clicking.
strict: true
use_directory_urls: false  # so that the site also works from disk
validation:
  anchors: warn
  unrecognized_links: warn

nav:
  - Home: index.md
  - Guides:
      - building.md
      - report.md
      - landmarks.md
      - registration.md
      - models.md
      - clinical.md
      - evaluation.md
      - photos.md
      - scale.md
      - older-tool.md
  - Reference:
      - api.md
      - formats.md
      - model-files.md
      - papers.md
      - benchmarks.md
      - photo-experiments.md
      - data.md
      - architecture.md

theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from elsewhere
  navigation_depth: 2
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

hooks:
  - scripts/mkdocs_hooks.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
