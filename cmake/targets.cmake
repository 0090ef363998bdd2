# How Roundel declares a library or a test. Each takes the .cc files of its folder.
#
# An ordinary build compiles file by file against precompiled headers, so an edit is quick. With
# CMAKE_UNITY_BUILD a target is one translation unit, which is quicker from cold; names in
# anonymous namespaces must therefore differ within a target.

set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_UNITY_BUILD)
  set(ROUNDEL_PRECOMPILE ON)
else()
  set(ROUNDEL_PRECOMPILE OFF)
endif()

function(roundel_precompile name)
  if(ROUNDEL_PRECOMPILE)
    file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
    add_library(${name} OBJECT ${PROJECT_BINARY_DIR}/${name}.cc)
    target_link_libraries(${name} PRIVATE fmt::fmt)
    target_precompile_headers(${name} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/common_headers.h ${ARGN})
  endif()
endfunction()
roundel_precompile(product_headers)
if(ROUNDEL_TESTS)
  roundel_precompile(test_headers <gmock/gmock.h>)
  # Test bodies are slow to optimise and quick to run.
  if(TARGET test_headers)
    target_compile_options(test_headers PRIVATE -O0)
    target_link_libraries(test_headers PRIVATE GTest::gmock)
  endif()
endif()

function(roundel_use_precompiled target headers)
  if(ROUNDEL_PRECOMPILE)
    target_link_libraries(${target} PRIVATE fmt::fmt)
    target_precompile_headers(${target} REUSE_FROM ${headers})
  endif()
endfunction()

# roundel_library(NAME [DEPENDENCY...]) makes roundel_NAME of every source but *_main.cc.
function(roundel_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "main\\.cc$|_test\\.cc$")
  add_library(roundel_${name} STATIC ${sources})
  target_include_directories(roundel_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(roundel_${name} PUBLIC ${ARGN})
  roundel_use_precompiled(roundel_${name} product_headers)
endfunction()

# roundel_test(NAME [DEPENDENCY...]) makes NAME_test of every *_test.cc.
function(roundel_test name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  target_compile_options(${name}_test PRIVATE -O0)
  roundel_use_precompiled(${name}_test test_headers)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endfunction()
