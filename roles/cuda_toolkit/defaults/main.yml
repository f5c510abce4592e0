---
cuda_toolkit_avoid: []
cuda_toolkit_versions: {}
cuda_toolkit_extra_versions: []
cuda_toolkit_extra_selections: {}
