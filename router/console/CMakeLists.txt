file(GLOB web CONFIGURE_DEPENDS web/*.html web/*.css web/*.js web/*.svg)
add_custom_command(
  OUTPUT files.cc
  COMMAND ${CMAKE_COMMAND} "-DFILES=${web}" -DOUT=files.cc -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${web} embed.cmake
  VERBATIM)

roundel_library(router_console roundel_router_grpc roundel_router_http)
target_sources(roundel_router_console PRIVATE files.cc)
