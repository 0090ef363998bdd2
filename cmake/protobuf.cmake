# roundel_protos(NAME FOLDER... [ROOT DIR] [GRPC]) compiles each FOLDER/*.proto, relative to DIR or
# else the current folder, into the library roundel_NAME. With GRPC, the services go into
# roundel_NAME_grpc, so that only their users pay for gRPC's headers.
function(roundel_protos name)
  cmake_parse_arguments(PARSE_ARGV 1 with "GRPC" "ROOT" "")
  if(NOT with_ROOT)
    set(with_ROOT ${CMAKE_CURRENT_SOURCE_DIR})
  endif()
  list(TRANSFORM with_UNPARSED_ARGUMENTS REPLACE ".+" "${with_ROOT}/\\0/*.proto" OUTPUT_VARIABLE globs)
  set(out ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${with_ROOT} ${globs})
  if(NOT protos)
    message(FATAL_ERROR "Nothing matches ${globs}; run scripts/install")
  endif()
  foreach(proto ${protos})
    string(REGEX REPLACE "\\.proto$" "" stem ${out}/${proto})
    set(outputs ${stem}.pb.cc ${stem}.pb.h)
    set(flags --cpp_out=${out})
    list(APPEND messages ${stem}.pb.cc)
    file(STRINGS ${with_ROOT}/${proto} service REGEX "^service ")
    if(with_GRPC AND service)
      list(APPEND outputs ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
      list(APPEND flags --grpc_out=${out}
           --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
      list(APPEND services ${stem}.grpc.pb.cc)
    endif()
    add_custom_command(
      OUTPUT ${outputs}
      COMMAND protobuf::protoc -I${with_ROOT} ${flags} ${proto}
      DEPENDS ${with_ROOT}/${proto})
  endforeach()

  add_library(roundel_${name} STATIC ${messages})
  target_include_directories(roundel_${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${out}>)
  target_link_libraries(roundel_${name} PUBLIC protobuf::libprotobuf)
  set_target_properties(roundel_${name} PROPERTIES UNITY_BUILD OFF)
  if(services)
    add_library(roundel_${name}_grpc STATIC ${services})
    target_link_libraries(roundel_${name}_grpc PUBLIC roundel_${name} gRPC::grpc++)
    set_target_properties(roundel_${name}_grpc PROPERTIES UNITY_BUILD OFF)
  endif()
endfunction()
