site_name: layermatch
theme: readthedocs
use_directory_urls: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Quickstart: index.md
  - How to:
      - networks.md
      - data.md
      - scanner.md
      - cluster.md
  - Methods:
      - methods.md
      - validation.md
  - Replications:
      - atari.md
      - rodent.md
      - papers.md
  - Reference:
      - study-file.md
      - commands.md
      - python.md
      - formats.md
  - About:
      - performance.md
      - limits.md
      - architecture.md
