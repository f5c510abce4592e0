---
- name: Remove conflicting sources, keys and packages
  wslcuda.gpu.purge:
    mode: "{{ purge_mode }}"
    keep: "{{ purge_keep }}"
    mirror: "{{ purge_mirror | default(omit, true) }}"
    local_installer: "{{ purge_local_installer }}"
    retired_keys: "{{ purge_retired_keys }}"
    approved: "{{ purge_approved | default(omit) }}"
  become: true
  register: purge_result
