cmake_minimum_required(VERSION 3.25)
project(Roundel VERSION 0.1.0 LANGUAGES C CXX)

option(ROUNDEL_SANITIZE "Build with AddressSanitizer and UBSan, and without jemalloc" OFF)
option(ROUNDEL_TESTS "Build the tests and examples" ON)

include(cmake/dependencies.cmake)
include(cmake/compiler.cmake)
include(cmake/targets.cmake)
include(cmake/protobuf.cmake)

# A folder may use only the folders before it, and `node` and `router` never use each other.
foreach(folder base proto item ring net cluster node router client bench cli)
  add_subdirectory(${folder})
endforeach()

if(ROUNDEL_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
