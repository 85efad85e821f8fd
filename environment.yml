# From this folder: conda env create -f environment.yml && conda activate html-pipeline
name: html-pipeline
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - pip
  - pip:
      - ".[all]"
