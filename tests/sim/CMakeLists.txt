# A library, so that the simulation is optimised.
roundel_library(sim roundel_node roundel_router absl::strings)

roundel_test(sim roundel_sim)

add_executable(sim_soak soak_main.cc)
target_link_libraries(sim_soak PRIVATE roundel_sim)

if(NOT ROUNDEL_SANITIZE)
  target_link_libraries(sim_soak PRIVATE PkgConfig::jemalloc)
  target_link_libraries(sim_test PRIVATE PkgConfig::jemalloc)
endif()

# The longest suite, in two halves that run side by side.
add_test(NAME sim_seeds COMMAND sim_test --gtest_filter=Simulation.*)
set_tests_properties(sim PROPERTIES ENVIRONMENT GTEST_FILTER=-Simulation.*)
set_tests_properties(sim sim_seeds PROPERTIES COST 100)
