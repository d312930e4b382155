- id: tfmigrate-check
  name: tfmigrate check
  description: Finds what will hang, crash or change in distributed TensorFlow scripts and notebooks.
  entry: tfmigrate check
  language: python
  types_or: [python, jupyter]
  require_serial: true
