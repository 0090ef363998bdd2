# CPack makes a .deb of each component of install.cmake, so that a server needs no -dev packages.
set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Roundel maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Self-hosted, replicated DynamoDB")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                                                GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_SERVER_PACKAGE_NAME roundel)
set(CPACK_DEBIAN_SERVER_DESCRIPTION "The servers, the command line, systemd units and the protos.")
set(CPACK_DEBIAN_SERVER_PACKAGE_SECTION database)
set(CPACK_DEBIAN_SERVER_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_SERVER_PACKAGE_DEPENDS "ca-certificates, passwd")
set(CPACK_DEBIAN_SERVER_PACKAGE_SUGGESTS bash-completion)
foreach(script postinst prerm postrm)
  list(APPEND CPACK_DEBIAN_SERVER_PACKAGE_CONTROL_EXTRA
       ${PROJECT_SOURCE_DIR}/deploy/debian/${script})
endforeach()

set(CPACK_DEBIAN_CLIENT_PACKAGE_NAME libroundel-dev)
set(CPACK_DEBIAN_CLIENT_DESCRIPTION "The C++ client, as static libraries and a CMake package.")
set(CPACK_DEBIAN_CLIENT_PACKAGE_SECTION libdevel)
# gRPC's CMake package is not found without its protoc plugins.
string(JOIN ", " CPACK_DEBIAN_CLIENT_PACKAGE_DEPENDS libabsl-dev libfmt-dev libgrpc++-dev
       libprotobuf-dev libspdlog-dev libssl-dev pkg-config protobuf-compiler-grpc)

include(CPack)
