# find_package(Roundel) reads this, and defines the target Roundel::client.
include("${CMAKE_CURRENT_LIST_DIR}/client_dependencies.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/RoundelTargets.cmake")
