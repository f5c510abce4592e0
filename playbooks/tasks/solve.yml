---
- name: Solve
  vars:
    __wslcuda_names: "{{ query('ansible.builtin.varnames', '^wslcuda_') }}"
    __wslcuda_settings: "{{ dict(__wslcuda_names | zip(query('ansible.builtin.vars', *__wslcuda_names))) }}"
    __wslcuda_probed: "{{ __wslcuda_settings | wslcuda.gpu.probe_options }}"
    __wslcuda_driver: "{{ __wslcuda_probe.facts | wslcuda.gpu.role_variables(__wslcuda_settings) }}"
  block:
    - name: Observe the host
      wslcuda.gpu.probe:
        user: "{{ __wslcuda_probed.user | default(omit, true) }}"
        venv: "{{ __wslcuda_probed.venv | default(omit, true) }}"
        python: "{{ __wslcuda_probed.python | default(omit, true) }}"
        libtorch_path: "{{ __wslcuda_probed.libtorch_path | default(omit, true) }}"
        wheels: "{{ __wslcuda_probed.wheels }}"
      become: "{{ wslcuda_user is defined }}"
      register: __wslcuda_probe

    - name: Find out which driver there will be
      wslcuda.gpu.driver_info:
        oldest: "{{ __wslcuda_driver.oldest }}"
        newest: "{{ __wslcuda_driver.newest | default(omit, true) }}"
        flavour: "{{ __wslcuda_driver.flavour }}"
        mirror: "{{ __wslcuda_driver.mirror | default(omit, true) }}"
        fingerprint: "{{ __wslcuda_driver.key | default(omit, true) }}"
      when: __wslcuda_driver | length > 0
      register: __wslcuda_driver_info

    - name: Find out where the owner's packages come from
      wslcuda.gpu.index_info:
        user: "{{ __wslcuda_probed.user | default(omit, true) }}"
        venv: "{{ __wslcuda_probed.venv | default(omit, true) }}"
        prefers_pip: "{{ wslcuda_installer | default('') == 'pip' }}"
      become: "{{ wslcuda_user is defined }}"
      when: wslcuda_with is defined or wslcuda_requirement is defined
      no_log: true
      register: __wslcuda_indexes

    - name: Solve for this host
      ansible.builtin.set_fact:
        __wslcuda_variables: >-
          {{ __wslcuda_probe.facts
             | wslcuda.gpu.role_variables(__wslcuda_settings, __wslcuda_driver_info, __wslcuda_indexes) }}

- name: Set the roles' variables
  ansible.builtin.set_fact:
    "{{ item.key }}": "{{ item.value }}"  # noqa: var-naming[no-jinja]
  loop: "{{ __wslcuda_variables | dict2items }}"
  loop_control:
    label: "{{ item.key }}"

- name: Show the solver's warnings
  ansible.builtin.debug:
    var: __wslcuda_warnings
  when: __wslcuda_warnings | length > 0

- name: Begin a run in the journal, for wslcuda undo
  wslcuda.gpu.journal:
    plan: "{{ __wslcuda_plan }}"
  register: __wslcuda_journal

- name: Name that run to the roles
  ansible.builtin.set_fact:
    __wslcuda_environment:
      _WSLCUDA_RUN: "{{ __wslcuda_journal.run }}"
