---
cuda_toolkit_avoid: []
cuda_toolkit_versions: {}
