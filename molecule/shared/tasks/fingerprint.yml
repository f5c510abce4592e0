---
- name: List every file that a role could touch
  ansible.builtin.shell:
    cmd: >-
      set -o pipefail;
      find /etc /usr/local /usr/share/keyrings /var/lib/dpkg /var/lib/apt /var/backups /home
      -name .ansible -prune -o ! -type d -printf '%p %s %T@\n' | sha256sum
    executable: /bin/bash
  become: true
  check_mode: false
  changed_when: false
  register: state
