---
undo_system: true
