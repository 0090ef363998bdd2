roundel_library(vector roundel_item absl::btree absl::inlined_vector)
target_link_libraries(roundel_vector PRIVATE PkgConfig::hwy)
# Highway includes this file again for each set of instructions.
set_source_files_properties(kernels.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                                                  SKIP_PRECOMPILE_HEADERS ON)
