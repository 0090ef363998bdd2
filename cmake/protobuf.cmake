# roundel_protos(NAME FOLDER... [GRPC]) compiles each FOLDER/*.proto into the library roundel_NAME.
# With GRPC, the services go into roundel_NAME_grpc, so that only their users pay for gRPC's headers.
function(roundel_protos name)
  cmake_parse_arguments(PARSE_ARGV 1 with "GRPC" "" "")
  set(root ${CMAKE_CURRENT_SOURCE_DIR})
  list(TRANSFORM with_UNPARSED_ARGUMENTS REPLACE ".+" "${root}/\\0/*.proto" OUTPUT_VARIABLE globs)
  set(out ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${root} ${globs})
  foreach(proto ${protos})
    string(REGEX REPLACE "\\.proto$" "" stem ${out}/${proto})
    set(outputs ${stem}.pb.cc ${stem}.pb.h)
    set(flags --cpp_out=${out})
    list(APPEND messages ${stem}.pb.cc)
    file(STRINGS ${root}/${proto} service REGEX "^service ")
    if(with_GRPC AND service)
      list(APPEND outputs ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
      list(APPEND flags --grpc_out=${out}
           --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
      list(APPEND services ${stem}.grpc.pb.cc)
    endif()
    add_custom_command(
      OUTPUT ${outputs}
      COMMAND protobuf::protoc -I${root} ${flags} ${proto}
      DEPENDS ${root}/${proto})
  endforeach()

  add_library(roundel_${name} STATIC ${messages})
  target_include_directories(roundel_${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${out}>)
  target_link_libraries(roundel_${name} PUBLIC protobuf::libprotobuf)
  # Every file has statics of these names, which a unity build must tell apart.
  string(JOIN "\n" renames "#include <google/protobuf/generated_message_reflection.h>"
         "#define ROUNDEL_PASTE(a, b) a##b" "#define ROUNDEL_JOIN(a, b) ROUNDEL_PASTE(a, b)")
  foreach(static schemas file_default_instances file_message_globals _static_init2_)
    string(APPEND renames "\n#define ${static} ROUNDEL_JOIN(${static}, ROUNDEL_FILE_ID)")
  endforeach()
  set_target_properties(roundel_${name} PROPERTIES UNITY_BUILD_UNIQUE_ID ROUNDEL_FILE_ID
                        UNITY_BUILD_CODE_BEFORE_INCLUDE "${renames}")
  if(services)
    add_library(roundel_${name}_grpc STATIC ${services})
    target_link_libraries(roundel_${name}_grpc PUBLIC roundel_${name} gRPC::grpc++)
  endif()
endfunction()
