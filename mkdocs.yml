site_name: rsframe
site_dir: build/site
theme: readthedocs
extra_css: [tables.css]
hooks: [docs/hooks.py]
exclude_docs: "*.py"
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., plugins]
          options:
            extensions: [docs/constructors.py]
            merge_init_into_class: true
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
            show_signature_annotations: true
            filters: ["!^_"]
            members_order: source
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
nav:
  - index.md
  - Start: [choosing.md, tutorial.md, concepts.md, promises.md]
  - Guides:
      [pretrained.md, camera.md, stickers.md, threats.md, tables.md, regression.md, segmentation.md, training.md, studies.md, comparing.md, verifying.md, deploying.md, scaling.md, extending.md]
  - Reference: [reference.md, models.md, data.md, noises.md, runs.md, api.md, benchmarks.md]
  - The mathematics: [mathematics.md, paper.md]
  - Change the code: [architecture.md]
