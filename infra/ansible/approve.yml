---
- name: Approve the new workers
  hosts: new_workers
  roles:
    - nodevouch_approve
