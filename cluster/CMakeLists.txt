roundel_library(cluster roundel_base roundel_wire roundel_ring roundel_policy)
set_property(SOURCE level.cc PROPERTY COMPILE_DEFINITIONS ROUNDEL_VERSION="${PROJECT_VERSION}")
