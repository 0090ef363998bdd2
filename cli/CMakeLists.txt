roundel_library(cli roundel_node roundel_router_grpc roundel_router_http roundel_router_console roundel_client
                roundel_bench CLI11::CLI11 simdjson::simdjson prometheus-cpp::pull absl::time
                CURL::libcurl ZLIB::ZLIB OpenSSL::Crypto)
file(GLOB serving CONFIGURE_DEPENDS serve/*.cc transfer/*.cc)
target_sources(roundel_cli PRIVATE ${serving})

add_executable(roundel main.cc)
target_link_libraries(roundel PRIVATE roundel_cli absl::synchronization)
roundel_use_precompiled(roundel product_headers)
set_target_properties(roundel PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT ROUNDEL_SANITIZE)
  target_link_libraries(roundel PRIVATE PkgConfig::jemalloc)
endif()
