---
# wslcuda up -i inventory, or: ansible-playbook -i inventory playbooks/site.yml -K
all:
  children:
    wsl:
      hosts:
        localhost:
          ansible_connection: local
