# How Roundel declares a library or a test. Each takes the .cc files of its folder.
#
# Files are compiled several at a time, as one translation unit (a unity build), since most of the
# time goes on the headers that they share. So names in anonymous namespaces must differ within a
# target. An ordinary build keeps its units small and precompiles the libraries' headers, so that an
# edit is quick. Under the sanitizers, where clang-tidy runs too, a target is one unit.

if(PROJECT_IS_TOP_LEVEL AND NOT ROUNDEL_SANITIZE)
  set(ROUNDEL_QUICK_EDITS ON)
else()
  set(ROUNDEL_QUICK_EDITS OFF)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
# Of the sources in a unit, which then takes under 25 seconds.
set(ROUNDEL_UNIT_BYTES 50000)

# A precompiled header and its users must be compiled with the same definitions, which these bring.
set(ROUNDEL_PRECOMPILED fmt::fmt protobuf::libprotobuf)

function(roundel_precompile name)
  if(ROUNDEL_QUICK_EDITS)
    file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
    add_library(${name} OBJECT ${PROJECT_BINARY_DIR}/${name}.cc)
    target_link_libraries(${name} PRIVATE ${ROUNDEL_PRECOMPILED})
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

# Has the target use those precompiled headers, and cuts its sources into units of about equal size.
function(roundel_cut_into_units target headers)
  if(NOT ROUNDEL_QUICK_EDITS)
    return()
  endif()
  target_link_libraries(${target} PRIVATE ${ROUNDEL_PRECOMPILED})
  target_precompile_headers(${target} REUSE_FROM ${headers})
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  set(total 0)
  set(middles)
  foreach(source ${sources})
    file(SIZE ${source} bytes)
    math(EXPR middle "${total} + ${bytes} / 2")
    list(APPEND middles ${middle})
    math(EXPR total "${total} + ${bytes}")
  endforeach()
  foreach(source middle IN ZIP_LISTS sources middles)
    math(EXPR unit "${middle} * (${total} / ${ROUNDEL_UNIT_BYTES} + 1) / ${total}")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP part${unit})
  endforeach()
endfunction()

# roundel_library(NAME [DEPENDENCY...] [AND_FOLDERS FOLDER...]) makes roundel_NAME of every source
# but *_main.cc, and of all those under each FOLDER.
function(roundel_library name)
  cmake_parse_arguments(PARSE_ARGV 1 with "" "" "AND_FOLDERS")
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "main\\.cc$|_test\\.cc$")
  foreach(folder ${with_AND_FOLDERS})
    file(GLOB_RECURSE nested CONFIGURE_DEPENDS ${folder}/*.cc)
    list(APPEND sources ${nested})
  endforeach()
  add_library(roundel_${name} STATIC ${sources})
  target_include_directories(roundel_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(roundel_${name} PUBLIC ${with_UNPARSED_ARGUMENTS})
  roundel_cut_into_units(roundel_${name} product_headers)
endfunction()

# roundel_test(NAME [DEPENDENCY...]) makes NAME_test of every *_test.cc.
function(roundel_test name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  target_compile_options(${name}_test PRIVATE -O0)
  roundel_cut_into_units(${name}_test test_headers)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endfunction()
