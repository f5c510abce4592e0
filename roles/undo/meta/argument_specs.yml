---
argument_specs:
  main:
    short_description: Revert one run of wslcuda up, from its journal
    description:
      - The CLI, the library and site.yml keep a journal. A role that runs alone does not.
    options:
      undo_run:
        description: The run's name, that of its folder in the journal.
        type: str
        required: true
      undo_system:
        description: Whether to take back its changes to the system.
        type: bool
        default: true
      undo_approved:
        description: The packages that a plan showed. If apt would remove any other, the role stops.
        type: list
        elements: str
      undo_given_up:
        description: The uses of the toolkit that a plan has given up. If it has any other, it stays.
        type: list
        elements: str
      undo_venv:
        description: The full path of the environment that it changed.
        type: str
      undo_folder:
        description: The full path of the conda environment or the libtorch that it made.
        type: str
      undo_user:
        description: Who owns those. By default the user that Ansible logs in as.
        type: str
      undo_system_toolchain:
        description: Whether to remove the run's compiler from /opt/wslcuda, if no toolkit uses it.
        type: bool
        default: false
      undo_home_toolchain:
        description: Whether to remove the run's toolkit, compiler and headers from the home, if
          nothing uses them.
        type: bool
        default: false
