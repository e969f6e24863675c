name: Bug report
description: A wrong verdict, a fix that did not work, an error that willrun did not explain, or a crash.
body:
  - type: markdown
    attributes:
      value: If this could be a vulnerability, report it privately instead, as SECURITY.md describes.
  - type: textarea
    id: report
    attributes:
      label: What willrun says
      description: >-
        On the machine that has the problem, with its Python environment active, run
        `willrun --format markdown` and paste the output. If another command went wrong, paste that
        command too, and its output with the same flag, as in `willrun check PATH --format markdown`
        or `willrun why LOG --format markdown`. The flag masks home folders, user and host names,
        and UUIDs, but read the text before you post it.
    validations:
      required: true
  - type: textarea
    id: truth
    attributes:
      label: What really happens
      description: Does the program work on the GPU? If it does not, paste its error, and say what cured it if you know.
    validations:
      required: true
  - type: textarea
    id: reproduce
    attributes:
      label: How to get the same build
      description: >-
        Give the install command, the lock file or the image's name. If willrun is wrong about the
        machine itself, attach the file that `willrun snapshot -o machine.json` writes.
