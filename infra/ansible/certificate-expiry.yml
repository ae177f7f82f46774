---
- name: Check certificate expiry
  hosts: nodes:masters:etcd
  become: true
  gather_facts: false
  roles:
    - nodevouch_certificate_expiry
