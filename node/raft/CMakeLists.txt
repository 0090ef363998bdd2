roundel_library(raft roundel_base absl::inlined_vector)
