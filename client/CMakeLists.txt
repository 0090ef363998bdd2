roundel_library(client roundel_base roundel_api_grpc)

# Copies a header, and those that it includes, under include/roundel, so that names as common as
# base/time.h stay off the include path of a user's program.
function(roundel_publish header)
  set(source ${PROJECT_SOURCE_DIR}/${header})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  set(own_include "#include \"((base|client)/[^\"]+)\"")
  string(REGEX MATCHALL ${own_include} includes "${text}")
  list(TRANSFORM includes REPLACE ${own_include} "\\1")
  foreach(included ${includes})
    roundel_publish(${included})
  endforeach()
  string(REGEX REPLACE ${own_include} "#include \"roundel/\\1\"" text "${text}")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/include/roundel/${header} CONTENT "@text@" @ONLY)
endfunction()
roundel_publish(client/client.h)

# Roundel::client is for other projects. It passes on only what client.h needs.
add_library(roundel_public_client INTERFACE)
add_library(Roundel::client ALIAS roundel_public_client)
set_target_properties(roundel_public_client PROPERTIES EXPORT_NAME client)
target_compile_features(roundel_public_client INTERFACE cxx_std_20)
target_include_directories(roundel_public_client SYSTEM INTERFACE
                           $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
target_link_libraries(roundel_public_client INTERFACE $<LINK_ONLY:roundel_client> roundel_api
                      absl::statusor)
# A program's own files must wait for the generated headers.
add_dependencies(roundel_public_client roundel_api)
