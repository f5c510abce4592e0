---
libtorch_refresh: false
