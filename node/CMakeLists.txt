foreach(folder raft store vector capacity replica partition catalog)
  add_subdirectory(${folder})
endforeach()
roundel_library(node roundel_partition roundel_catalog)
