---
collections:
  - name: dist/wslcuda-gpu-0.2.0.tar.gz
    type: file
