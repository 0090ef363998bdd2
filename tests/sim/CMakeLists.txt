# A library, so that the simulation is optimised.
roundel_library(sim roundel_node roundel_router absl::strings)

roundel_test(sim roundel_sim)

add_executable(sim_soak soak_main.cc)
target_link_libraries(sim_soak PRIVATE roundel_sim)

if(NOT ROUNDEL_SANITIZE)
  target_link_libraries(sim_soak PRIVATE PkgConfig::jemalloc)
  target_link_libraries(sim_test PRIVATE PkgConfig::jemalloc)
endif()
