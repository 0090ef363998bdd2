file(GLOB_RECURSE operations CONFIGURE_DEPENDS ops/*.cc)
roundel_library(router roundel_cluster roundel_item roundel_net_http prometheus-cpp::core PkgConfig::xxhash
                absl::strings absl::time)
target_sources(roundel_router PRIVATE ${operations})

foreach(folder partiql grpc dynamodb http console)
  add_subdirectory(${folder})
endforeach()
