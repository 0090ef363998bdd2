add_library(slow_disk MODULE EXCLUDE_FROM_ALL slow_disk.cc)
