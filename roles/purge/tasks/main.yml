---
# In place of apt-get purge on each conflicting package, deleting old NVIDIA entries from
# /etc/apt/sources.list.d, and apt-key del 7fa2af80.
- name: Remove conflicting NVIDIA packages, stale apt sources and the retired key
  tags: [purge, system]
  wslcuda.gpu.purge:
    mode: "{{ purge_mode }}"
    keep: "{{ purge_keep }}"
    mirror: "{{ purge_mirror | default(omit, true) }}"
    local_installer: "{{ purge_local_installer }}"
    retired_keys: "{{ purge_retired_keys }}"
    approved: "{{ purge_approved | default(omit) }}"
  become: true
  register: purge_result
