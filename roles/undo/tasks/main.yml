---
# First: if its downloads fail, nothing has been changed.
- name: Restore apt's packages, sources, keys and pins, and the default toolkit
  tags: [undo]
  wslcuda.gpu.undo_system:
    run: "{{ undo_run }}"
    approved: "{{ undo_approved | default(omit) }}"
    given_up: "{{ undo_given_up | default(omit) }}"
  become: true
  when: undo_system | bool

- name: Remove the compiler that the run brought for the system's toolkit
  tags: [undo]
  wslcuda.gpu.undo_toolchain:
    run: "{{ undo_run }}"
  become: true
  when: undo_system_toolchain | bool

- name: Take back the changes to the owner's files
  tags: [undo]
  when: undo_venv is defined or undo_folder is defined or undo_home_toolchain | bool
  block:
    - name: Find out who owns the environment or the folder
      wslcuda.gpu.owner_info:
        user: "{{ undo_user | default(omit, true) }}"
      become: false
      register: __undo_login

    - name: Restore the environment's packages and files
      wslcuda.gpu.undo_environment:
        run: "{{ undo_run }}"
        path: "{{ undo_venv }}"
      become: "{{ not __undo_login.owner.is_caller }}"
      become_user: "{{ __undo_login.owner.name }}"
      when: undo_venv is defined

    - name: Remove the conda environment or libtorch folder that the run made
      wslcuda.gpu.undo_folder:
        run: "{{ undo_run }}"
        path: "{{ undo_folder }}"
      become: "{{ not __undo_login.owner.is_caller }}"
      become_user: "{{ __undo_login.owner.name }}"
      when: undo_folder is defined

    - name: Remove the toolkit, the compiler and the headers that the run put into the home
      wslcuda.gpu.undo_toolchain:
        run: "{{ undo_run }}"
        in_home: true
      become: "{{ not __undo_login.owner.is_caller }}"
      become_user: "{{ __undo_login.owner.name }}"
      when: undo_home_toolchain | bool
