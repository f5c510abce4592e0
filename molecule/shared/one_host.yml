---
# Molecule passes a play that matches no host, and site.yml must never meet the controller.
- name: Make sure that there is a host to test
  hosts: localhost
  gather_facts: false
  tasks:
    - name: The inventory holds the lab host alone
      ansible.builtin.assert:
        that: groups['all'] == ['lab']
        fail_msg: "The inventory holds {{ groups['all'] }}."
