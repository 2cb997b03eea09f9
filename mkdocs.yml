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
  - Start: [tutorial.md, concepts.md, choosing.md]
  - Guides: [pretrained.md, studies.md, camera.md, stickers.md, tables.md, regression.md, segmentation.md, deploying.md, scaling.md, extending.md]
  - Reference:
      [reference.md, models.md, data.md, training.md, threats.md, noises.md, runs.md, comparing.md, cohen.md, api.md, glossary.md, benchmarks.md]
  - The mathematics: [promises.md, mathematics.md, proofs.md, paper.md]
  - Change the code: [architecture.md]
