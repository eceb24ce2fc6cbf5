# From the project's root: conda env create -f environment.yml
# TensorFlow is not listed: each release installs on first use, into an environment of its own.
name: tflite-inspector
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint requirements.lock
      - --editable .
