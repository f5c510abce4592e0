---
name: Bug
description: wslcuda failed, or said that something works which does not
body:
  - type: textarea
    id: output
    attributes:
      label: Your command and its output
      description: Also give the output of `wslcuda --version`.
      render: text
    validations:
      required: true
  - type: input
    id: project
    attributes:
      label: The project
      description: If the command was for a public project, give its address and commit.
  - type: textarea
    id: snapshot
    attributes:
      label: A snapshot of your machine
      description: >-
        Run `wslcuda doctor --save snapshot.json`, and attach that file. If a check failed, run
        `wslcuda verify --save report.json` instead. Both leave out your name, your host's name and
        credentials, but folder names stay, so read the file first.
    validations:
      required: true
