# docs/ci.md is the manual.
- id: willrun
  name: willrun
  description: Check that what a lock file installs will run on the project's GPUs
  entry: willrun check
  language: python
  files: &locks (^|/)(uv\.lock|pylock\.([^./]+\.)?toml|requirements[^/]*\.txt|requirements/[^/]+\.txt)$
  require_serial: true

- id: willrun-installed
  name: willrun
  description: The same with the willrun that is on PATH, so that nothing is compiled
  entry: willrun check
  language: system
  files: *locks
  require_serial: true
