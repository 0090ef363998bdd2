roundel_library(policy roundel_item absl::strings)
target_link_libraries(roundel_policy PRIVATE simdjson::simdjson)
