cmake_minimum_required(VERSION 3.25)
project(Roundel VERSION 0.2.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/environment.cmake)
endif()
include(cmake/client_dependencies.cmake)
include(cmake/protobuf.cmake)

# Inside another project there is only Roundel::client, which is built with that project's flags.
if(NOT PROJECT_IS_TOP_LEVEL)
  include(cmake/targets.cmake)
  foreach(folder base proto client)
    add_subdirectory(${folder} EXCLUDE_FROM_ALL)
  endforeach()
  return()
endif()

option(ROUNDEL_SANITIZE "Build with AddressSanitizer and UBSan, and without jemalloc" OFF)
option(ROUNDEL_TESTS "Build the tests and examples" ON)

include(cmake/dependencies.cmake)
include(cmake/static_libraries.cmake)
include(cmake/compiler.cmake)
include(cmake/targets.cmake)

# A folder may use only the folders before it, and `node` and `router` never use each other.
foreach(folder base encryption proto item policy ring net cluster node router server client transfer
               trigger backup jobs bench cli)
  add_subdirectory(${folder})
endforeach()

include(cmake/install.cmake)
include(cmake/debian.cmake)

if(ROUNDEL_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
