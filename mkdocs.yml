site_name: synoro
use_directory_urls: false
exclude_docs: "*.py"
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 3
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Choosing a model: [compare.md, command_line.md, files.md, tables.md, validation.md, metrics.md]
  - Models: [svm.md, neighbors.md, regression.md, logistic.md, trees.md, bayes.md, neural.md, ensembles.md, imbalance.md, hybrids.md]
  - Reference: [api.md, resources.md, differences.md, weka.md, speed.md, development.md]
