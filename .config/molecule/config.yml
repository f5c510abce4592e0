---
# What every scenario shares. Each adds its wslcuda_* variables and its assertions.
prerun: false
ansible:
  cfg:
    defaults:
      host_key_checking: true
      inject_facts_as_vars: false
      deprecation_warnings: true
    inventory:
      host_pattern_mismatch: error
  executor:
    args:
      ansible_playbook:
        - --diff
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory.yml
  playbooks:
    create: ../shared/create.yml
    converge: ../shared/converge.yml
    destroy: ../shared/destroy.yml
scenario:
  test_sequence:
    - create
    - check
    - converge
    - idempotence
    - verify
    - destroy
