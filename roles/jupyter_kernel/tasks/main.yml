---
# In place of python -m ipykernel install --user.
- name: Find out who owns the environment
  tags: [jupyter_kernel, environment]
  wslcuda.gpu.owner_info:
    user: "{{ jupyter_kernel_user | default(omit, true) }}"
  become: false
  register: __jupyter_kernel_login

- name: Write the kernel's specification into the owner's Jupyter folder
  tags: [jupyter_kernel, environment]
  wslcuda.gpu.jupyter_kernel:
    venv: "{{ jupyter_kernel_venv }}"
  become: "{{ not __jupyter_kernel_login.owner.is_caller }}"
  become_user: "{{ __jupyter_kernel_login.owner.name }}"
