---
# What holds after every scenario. Takes expected_cuda, expected_python and expected_packages.
- name: Look at the host as its user
  ansible.builtin.command:
    argv: [bash, --login, -euc, "{{ item.value }}"]
  loop: "{{ questions | dict2items }}"
  loop_control:
    label: "{{ item.key }}"
  vars:
    venv: ~/.venvs/cuda-{{ expected_cuda }}
    questions:
      nvcc: nvcc --version
      default: readlink -f /usr/local/cuda
      packages: dpkg-query -W -f '${db:Status-Abbrev}${Package}\n' | sed -n 's/^ii //p'
      policy: apt-cache policy libcuda1 cuda-toolkit-{{ expected_cuda | replace('.', '-') }}
      update: sudo apt-get update 2>&1
      freeze: "{{ venv }}/bin/pip freeze"
      python: "{{ venv }}/bin/python --version"
      unactivated: "{{ venv }}/bin/python -c 'import os; os.system(\"env; gcc -dumpversion\")'"
      foreign_files: find {{ venv }} ! -user dev
      bashrc: cmp ~/.bashrc /etc/skel/.bashrc; echo "${LD_LIBRARY_PATH-unset}"
  changed_when: false
  register: answers

- name: Collect the answers
  ansible.builtin.set_fact:
    seen: "{{ dict(answers.results | map(attribute='item.key') | zip(answers.results | map(attribute='stdout'))) }}"

- name: The stack is the one asked for
  ansible.builtin.assert:
    that:
      - "'release ' ~ expected_cuda in seen.nvcc"
      - seen.default == '/usr/local/cuda-' ~ expected_cuda
      - "'Candidate: (none)' in seen.policy"
      - "' 600' in seen.policy"
      - seen['update'] is not search('(?m)^(E:|Err:|W:.*(multiple times|signature|Failed))')
      - seen.freeze.splitlines() | select('match', 'torch') | sort == expected_packages | sort
      - seen.freeze is search('numpy==1\.') and 'ninja==' in seen.freeze
      - seen.python is match('Python ' ~ expected_python)
      - "'CUDA_HOME=/usr/local/cuda-' ~ expected_cuda in seen.unactivated.splitlines()"
      - "'TORCH_CUDA_ARCH_LIST=8.6' in seen.unactivated.splitlines()"
      - seen.unactivated.splitlines()[-1] == '11'
      - seen.foreign_files == ''
      - seen.bashrc == 'unset'
