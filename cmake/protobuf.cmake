# roundel_protos(NAME FOLDER) compiles FOLDER/*.proto, relative to the current folder, into the
# library roundel_NAME. With GRPC, the services go into roundel_NAME_grpc, so that only their users
# pay for gRPC's headers.
function(roundel_protos name folder)
  cmake_parse_arguments(PARSE_ARGV 2 with "GRPC" "" "")
  set(out ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${folder}/*.proto)
  foreach(proto ${protos})
    string(REGEX REPLACE "\\.proto$" "" stem ${out}/${proto})
    set(outputs ${stem}.pb.cc ${stem}.pb.h)
    set(flags --cpp_out=${out})
    list(APPEND messages ${stem}.pb.cc)
    file(STRINGS ${proto} service REGEX "^service ")
    if(with_GRPC AND service)
      list(APPEND outputs ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
      list(APPEND flags --grpc_out=${out}
           --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
      list(APPEND services ${stem}.grpc.pb.cc)
    endif()
    add_custom_command(
      OUTPUT ${outputs}
      COMMAND protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR} ${flags} ${proto}
      DEPENDS ${proto})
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
