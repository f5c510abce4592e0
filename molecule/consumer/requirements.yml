---
collections:
  - name: dist/wslcuda-gpu-0.1.0.tar.gz
    type: file
