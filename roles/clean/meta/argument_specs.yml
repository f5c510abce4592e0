---
argument_specs:
  main:
    short_description: Delete NVIDIA's downloaded debs and old backups
    description:
      - A run whose backups are gone can no longer be undone.
    options:
      clean_runs:
        description: The runs whose backups go, by their names in the journal.
        type: list
        elements: str
        default: []
