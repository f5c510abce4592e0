---
driver_oldest: 390
driver_reboot: false
