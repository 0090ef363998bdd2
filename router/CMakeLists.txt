roundel_library(router roundel_api roundel_cluster roundel_item roundel_net roundel_net_http prometheus-cpp::core
                PkgConfig::xxhash absl::strings AND_FOLDERS access ops)

foreach(folder partiql grpc dynamodb http console)
  add_subdirectory(${folder})
endforeach()
