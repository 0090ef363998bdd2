roundel_library(bench_http roundel_net roundel_net_http)
target_link_libraries(roundel_bench_http PRIVATE absl::strings Boost::headers simdjson::simdjson)
