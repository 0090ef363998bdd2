roundel_library(bench_http roundel_net roundel_net_grpc roundel_net_http)
target_link_libraries(roundel_bench_http PRIVATE absl::flat_hash_map absl::strings Boost::headers
                      OpenSSL::SSL PkgConfig::nghttp2 simdjson::simdjson)
target_compile_definitions(roundel_bench_http PRIVATE BOOST_ASIO_NO_DEPRECATED)
