roundel_library(router_http roundel_router_dynamodb roundel_net roundel_net_http)
target_link_libraries(roundel_router_http PRIVATE absl::strings absl::time PkgConfig::isal)
