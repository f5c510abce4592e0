---
# The built collection, as another project uses it: explicit variables, no GPU, no Python package.
scenario:
  name: consumer
  test_sequence: [dependency, create, check, converge, idempotence, verify, destroy]
dependency:
  name: galaxy
  options:
    requirements-file: ${MOLECULE_SCENARIO_DIRECTORY}/requirements.yml
ansible:
  executor:
    args:
      ansible_playbook:
        - --diff
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory.yml
  playbooks:
    converge: converge.yml
