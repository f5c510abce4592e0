---
# In place of deleting old NVIDIA entries from /etc/apt/sources.list and sources.list.d.
- name: Remove NVIDIA's stale and doubled apt sources
  tags: [purge, system]
  wslcuda.gpu.purge:
    what: sources
  args: &purge_options
    mode: "{{ purge_mode }}"
    keep: "{{ purge_keep }}"
    mirror: "{{ purge_mirror | default(omit, true) }}"
    local_installer: "{{ purge_local_installer }}"
    retired_keys: "{{ purge_retired_keys }}"
    approved: "{{ purge_approved | default(omit) }}"
  become: true

# In place of apt-key del 7fa2af80.
- name: Take the retired keys out of apt's global trust
  tags: [purge, system]
  wslcuda.gpu.purge:
    what: keys
  args: *purge_options
  become: true

# In place of apt-get purge on each conflicting package.
- name: Purge the conflicting packages, by their exact names
  tags: [purge, system]
  wslcuda.gpu.purge:
    what: packages
  args: *purge_options
  become: true
  register: purge_result
