# A library, so that the simulation is optimised.
roundel_library(raft_testing roundel_raft absl::strings)

roundel_test(raft roundel_raft_testing)

add_executable(raft_soak soak_main.cc)
target_link_libraries(raft_soak PRIVATE roundel_raft_testing)
