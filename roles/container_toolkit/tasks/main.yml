---
# In place of apt-get install nvidia-container-toolkit, and nvidia-ctk runtime configure.
- name: Install the container toolkit, and tell Docker and Podman of it
  tags: [container_toolkit, system]
  wslcuda.gpu.container_toolkit:
    mirror: "{{ container_toolkit_mirror | default(omit, true) }}"
    fingerprint: "{{ container_toolkit_key | default(omit, true) }}"
    may_stop: "{{ container_toolkit_may_stop }}"
  become: true
