# Never built: scripts/fuzz has its own Makefile. clang-tidy reads this build's commands.
if(ROUNDEL_SANITIZE)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_library(fuzzers OBJECT EXCLUDE_FROM_ALL ${sources})
  set_target_properties(fuzzers PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(fuzzers PRIVATE roundel_router_http roundel_net_grpc)
endif()
