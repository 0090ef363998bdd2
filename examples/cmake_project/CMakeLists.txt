# A project of its own, to copy. It uses the installed client, or with -DROUNDEL_GIT=URL a clone.
cmake_minimum_required(VERSION 3.25)
project(Hello LANGUAGES C CXX)

if(ROUNDEL_GIT)
  include(FetchContent)
  FetchContent_Declare(Roundel GIT_REPOSITORY ${ROUNDEL_GIT} GIT_TAG origin/HEAD)
  FetchContent_MakeAvailable(Roundel)
else()
  find_package(Roundel 0.1 REQUIRED)
endif()

add_executable(hello hello.cc)
target_link_libraries(hello PRIVATE Roundel::client)
