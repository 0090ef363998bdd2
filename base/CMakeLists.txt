roundel_library(base absl::statusor absl::any_invocable absl::flat_hash_map absl::flat_hash_set absl::node_hash_map
                absl::time fmt::fmt)
target_link_libraries(roundel_base PRIVATE spdlog::spdlog)
