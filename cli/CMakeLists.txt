roundel_library(cli roundel_server roundel_jobs roundel_backup roundel_transfer roundel_trigger roundel_bench CLI11::CLI11)

add_executable(roundel main.cc)
target_link_libraries(roundel PRIVATE roundel_cli absl::synchronization)
set_target_properties(roundel PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT ROUNDEL_SANITIZE)
  target_link_libraries(roundel PRIVATE PkgConfig::jemalloc)
endif()
