# From this folder: conda env create -f environment.yml && conda activate html-pipeline
name: html-pipeline
channels:
  - conda-forge
dependencies:
  - python>=3.11
  # pip's builds of these load the system's C++ library, which can be too old for conda's Python.
  - numpy>=2.2
  - pandas
  - pyarrow>=21
  - pip
  - pip:
      - ".[all]"
