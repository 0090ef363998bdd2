# `cmake --install`. The component `server` is the binary, and `client` the C++ library.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME server)
set(share ${CMAKE_INSTALL_DATADIR}/roundel)
install(TARGETS roundel)
install(DIRECTORY deploy/systemd/ DESTINATION lib/systemd/system FILES_MATCHING PATTERN *.service)
install(DIRECTORY deploy/systemd/ DESTINATION ${share} FILES_MATCHING PATTERN *.env)
install(FILES deploy/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME roundel)
install(FILES deploy/monitoring/alerts.yaml deploy/monitoring/dashboard.json DESTINATION ${share})
install(DIRECTORY proto/roundel/v1 DESTINATION ${share}/proto/roundel)
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/roundel)
install(DIRECTORY docs ${PROJECT_BINARY_DIR}/licenses DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/roundel
        OPTIONAL)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME client)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Roundel)
install(TARGETS roundel_public_client roundel_client roundel_api_grpc roundel_api roundel_base
        EXPORT RoundelTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_BINARY_DIR}/include/roundel TYPE INCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/generated/roundel/v1
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/roundel FILES_MATCHING PATTERN *.h)
install(EXPORT RoundelTargets NAMESPACE Roundel:: DESTINATION ${package})
# A program that asks for an earlier release builds with this one.
write_basic_package_version_file(RoundelConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/RoundelConfig.cmake cmake/client_dependencies.cmake
              ${PROJECT_BINARY_DIR}/RoundelConfigVersion.cmake DESTINATION ${package})
