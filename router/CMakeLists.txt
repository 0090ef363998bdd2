file(GLOB operations CONFIGURE_DEPENDS ops/*.cc)
roundel_library(router roundel_cluster roundel_item prometheus-cpp::core PkgConfig::xxhash
                absl::strings absl::time)
target_sources(roundel_router PRIVATE ${operations})

add_subdirectory(partiql)
foreach(door grpc json http)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${door}/CMakeLists.txt)
    add_subdirectory(${door})
  endif()
endforeach()
